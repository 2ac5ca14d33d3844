"""Each detection's learned probability of being true, from the meta models that serve segments."""

import os
from collections.abc import Callable
from dataclasses import replace

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.features import FEATURES, BoxFeatures
from vidoubt.errors import InputError
from vidoubt.meta.fitted import FittedModel

LEAST_SCORE = 0.03
"""Weaker detections are many and hardly ever true. Their quality is 0."""


def load_quality(path: str | os.PathLike[str]) -> FittedModel:
    if (model := FittedModel.load(path)).features != FEATURES:
        raise InputError(f"{path} is a meta model, but not one of detections.")
    return model


class WithQuality:
    """Serves one video: an observer whose sampled detections have their `quality`."""

    def __init__(self, observer: Callable[[RGBImage], Observation], model: FittedModel) -> None:
        self._observer, self._model, self._features = observer, model, BoxFeatures()

    def __call__(self, picture: RGBImage) -> Observation:
        plain, sampled = self._observer(picture)
        is_rated = sampled.scores >= LEAST_SCORE
        quality = 0 * sampled.scores
        features = self._features.update(sampled[is_rated])
        quality[is_rated] = 1 - self._model.p_false_positive(features[:, None])
        return Observation(plain, replace(sampled, quality=quality))
