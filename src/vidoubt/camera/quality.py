"""Give detections their learned quality: a meta model's probability that they are true."""

import os
from collections.abc import Callable
from dataclasses import replace

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.features import FEATURES, BoxFeatures
from vidoubt.errors import InputError
from vidoubt.meta.fitted import FittedModel

MIN_SCORE = 0.03
"""Detections with a lower score get quality 0, as they are many and hardly ever true."""


def load_quality(path: str | os.PathLike[str]) -> FittedModel:
    """Read the `quality.npz` that a job with `policy=learned` leaves in its folder.

    The result is for `WithQuality`, which has an example. Any other file raises `InputError`.
    """
    if (model := FittedModel.load(path)).features != FEATURES:
        raise InputError(f"{path} is a meta model, but not one of detections.")
    return model


class WithQuality:
    """Wrap an observer, to fill in the `quality` of its sampled detections. Make one per video.

    Args:
        observer: An `Observer` or an `OwnObserver`.
        model: From `load_quality`, fitted for the same detector and kind of uncertainty.

    It is called as its observer is, with a uint8 image (rows, columns, 3). Here a model that has
    seen no false detection stands in for `load_quality("quality.npz")`:

    >>> import numpy as np
    >>> from types import SimpleNamespace
    >>> from vidoubt.boxes.own import OwnObserver
    >>> class Corners:
    ...     classes = ["person"]
    ...     def __call__(self, image):
    ...         return [[0, 0, 4, 4], [8, 8, 12, 12]], [[0.9], [0.02]]
    >>> model = SimpleNamespace(p_false_positive=lambda windows: np.zeros(len(windows)))
    >>> observe = WithQuality(OwnObserver(Corners()), model)
    >>> observe(np.zeros((16, 16, 3), np.uint8)).sampled.quality.tolist()  # (N,)
    [1.0, 0.0]
    """

    def __init__(self, observer: Callable[[RGBImage], Observation], model: FittedModel) -> None:
        self._observer, self._model, self._features = observer, model, BoxFeatures()

    def __call__(self, image: RGBImage) -> Observation:
        plain, sampled = self._observer(image)
        is_rated = sampled.scores >= MIN_SCORE
        quality = 0 * sampled.scores
        features = self._features.update(sampled[is_rated])
        quality[is_rated] = 1 - self._model.p_false_positive(features[:, None])
        return Observation(plain, replace(sampled, quality=quality))
