"""The protocol for a user's own detector, and the adapter that lets it steer the camera."""

from collections.abc import Sequence
from typing import Annotated, Protocol

import numpy as np
from numpy.typing import ArrayLike

from vidoubt.arrays import RGBImage, to_numpy
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.merging import NMS, DetectionSamples, merge_by_anchor, with_support
from vidoubt.errors import InputError

_ROUNDING = 1e-2


class BoxDetector(Protocol):
    """A detector. If it remembers earlier frames, it also has `restart()`, for a new video."""

    classes: Sequence[str]

    def __call__(
        self, image: RGBImage
    ) -> tuple[
        Annotated[ArrayLike, "[sample] box xyxy"], Annotated[ArrayLike, "[sample] box class"]
    ]:
        """Detect in a uint8 image of shape (rows, columns, 3), as NumPy arrays or torch tensors.

        Returns:
            Boxes (N, 4) in pixels, best before NMS, and their scores (N, classes) from 0 to 1.
            With a first axis of samples, their mean is detected and their spread is the
            uncertainty.
        """


class OwnObserver:
    """Turn a `BoxDetector` into an observer for `run_loop`: check its output and run NMS.

    Args:
        detector: The user's detector.
        suppression: The settings of NMS.

    >>> class Corner:
    ...     classes = ["person"]
    ...     def __call__(self, image):
    ...         return [[0, 0, 10, 10], [0, 0, 10, 9]], [[0.9], [0.6]]
    >>> plain, sampled = OwnObserver(Corner())(np.zeros((32, 32, 3), np.uint8))
    >>> plain.boxes
    array([[ 0.,  0., 10., 10.]])
    """

    def __init__(self, detector: BoxDetector, suppression: NMS = NMS()) -> None:
        classes = getattr(detector, "classes", None)
        if not (callable(detector) and classes and all(isinstance(c, str) for c in classes)):
            raise InputError(f"{type(detector).__name__} must be callable, and name its `classes`.")
        self._detector, self._suppression = detector, suppression

    def restart(self) -> None:
        """Start another video: call the detector's `restart`, if it has one."""
        if restart := getattr(self._detector, "restart", None):
            restart()

    def __call__(self, image: RGBImage) -> Observation:
        answer = self._detector(image)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise InputError(f"{type(self._detector).__name__} must return a pair: boxes, scores.")
        boxes, scores = self._checked(*(to_numpy(each).astype(np.float32) for each in answer))
        # Independent scores, as from sigmoids, may sum to more than 1, and then leave none over.
        background = (1 - scores.sum(axis=2, keepdims=True)).clip(0)
        probs = np.concatenate([background, scores.clip(0, 1)], axis=2)
        boxes = boxes.clip(0, np.array(image.shape[1::-1] * 2, np.float32))
        found = merge_by_anchor(DetectionSamples(probs, boxes), self._suppression)
        mean = DetectionSamples(
            probs.mean(axis=0, keepdims=True), boxes.mean(axis=0, keepdims=True)
        )
        return Observation(found, with_support(found, mean))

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
                f"sample, not {boxes.shape} and {scores.shape}."
            )
        if not (np.abs(scores - 0.5) <= 0.5 + _ROUNDING).all():
            raise InputError(f"{name} must return scores from 0 to 1, not logits or NaN.")
        if not (np.isfinite(boxes).all() and (boxes[..., 2:] >= boxes[..., :2]).all()):
            raise InputError(f"{name} must return boxes as x1 y1 x2 y2, with no NaN.")
        return (boxes, scores) if boxes.ndim == 3 else (boxes[None], scores[None])
