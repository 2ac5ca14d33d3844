"""The little that a user's own detector must do to steer the camera."""

from collections.abc import Sequence
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import ArrayLike

from vidoubt.arrays import RGBImage, to_numpy
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.merging import NMS, DetectionSamples, merge_by_anchor, supported
from vidoubt.errors import InputError

_ROUNDING = 1e-2


class BoxDetector(Protocol):
    classes: Sequence[str]

    def __call__(
        self, picture: RGBImage
    ) -> tuple[Annotated[ArrayLike, "[trial] box xyxy"], Annotated[ArrayLike, "[trial] box class"]]:
        """Boxes in pixels, best given before suppression, and their scores in each class.

        With a first axis of trials, the host gets their mean and the sensor their spread.
        """


class OwnObserver:
    """Lets a `BoxDetector` stand where an `Observer` does."""

    def __init__(self, detector: BoxDetector, suppression: NMS = NMS()) -> None:
        classes = getattr(detector, "classes", None)
        if not (callable(detector) and classes and all(isinstance(c, str) for c in classes)):
            raise InputError(f"{type(detector).__name__} must be callable, and name its `classes`.")
        self._detector, self._suppression = detector, suppression

    def restart(self) -> None:
        """Before another video. A detector that remembers earlier frames has this method too."""
        if restart := getattr(self._detector, "restart", None):
            restart()

    def __call__(self, picture: RGBImage) -> Observation:
        answer = self._detector(picture)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError(f"{type(self._detector).__name__} must return a pair: boxes, scores.")
        boxes, scores = self._checked(*(to_numpy(each).astype(np.float32) for each in answer))
        # Independent scores, as from sigmoids, may sum to more than 1, and then leave none over.
        background = (1 - scores.sum(axis=2, keepdims=True)).clip(0)
        probs = np.concatenate([background, scores.clip(0, 1)], axis=2)
        boxes = boxes.clip(0, np.array(picture.shape[1::-1] * 2, np.float32))
        found = merge_by_anchor(DetectionSamples(probs, boxes), self._suppression)
        mean = DetectionSamples(
            probs.mean(axis=0, keepdims=True), boxes.mean(axis=0, keepdims=True)
        )
        return Observation(found, supported(found, mean))

    def _checked(self, boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        name, classes = type(self._detector).__name__, len(self._detector.classes)
        if not boxes.size and not scores.size:
            return np.empty((1, 0, 4), np.float32), np.empty((1, 0, classes), np.float32)
        if boxes.ndim not in (2, 3) or (boxes.shape[-1], scores.shape) != (
            4,
            (*boxes.shape[:-1], classes),
        ):
            raise InputError(
                f"{name} must return boxes (N, 4) and scores (N, {classes}), or both for each "
                f"trial, not {boxes.shape} and {scores.shape}."
            )
        if not (np.abs(scores - 0.5) <= 0.5 + _ROUNDING).all():
            raise InputError(f"{name} must return scores from 0 to 1, not logits or NaN.")
        if not (np.isfinite(boxes).all() and (boxes[..., 2:] >= boxes[..., :2]).all()):
            raise InputError(f"{name} must return boxes as x1 y1 x2 y2, with no NaN.")
        return (boxes, scores) if boxes.ndim == 3 else (boxes[None], scores[None])
