"""Tubelets: an actor's boxes in each of a window's K frames."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.boxes.detections import Detections, Found
from vidoubt.boxes.geometry import TubeletBoxes, box_iou
from vidoubt.boxes.greedy import suppress
from vidoubt.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Tubelets(Found):
    """As `Detections`, with a box and its variance for each frame."""

    boxes: TubeletBoxes
    variance: Annotated[NDArray[np.float64], "tubelet frame xywh"]

    def at(self, frame: int) -> Detections:
        return Detections(
            boxes=self.boxes[:, frame],
            labels=self.labels,
            scores=self.scores,
            entropy=self.entropy,
            variance=self.variance[:, frame],
        )

    def nms(self, *, max_iou: float, most: int) -> Tubelets:
        """Non-maximum suppression within each class, best first."""
        return self[suppress(self.boxes, self.scores, self.labels, max_iou, most)]


class Proposals:
    """A detector's tubelets for one window, each still with a score for every class.

    `scores` leaves out the background. Uncertainty that is not given is NaN. A tubelet is passed
    over if one of its boxes has no area.
    """

    def __init__(
        self,
        boxes: Annotated[ArrayLike, "tubelet frame xyxy"],
        scores: Annotated[ArrayLike, "tubelet class"],
        *,
        entropy: Annotated[ArrayLike | None, "tubelet"] = None,
        variance: Annotated[ArrayLike | None, "tubelet frame xywh"] = None,
    ) -> None:
        boxes, scores = np.asarray(boxes, np.float64), np.asarray(scores, np.float64)
        _check(boxes, scores)
        has_area = (boxes[..., 2:] > boxes[..., :2]).all(axis=(1, 2))
        self.boxes, self.scores = boxes[has_area], scores[has_area]
        self.entropy = _optional("Entropy", entropy, boxes.shape[:1])[has_area]
        self.variance = _optional("Variance", variance, boxes.shape)[has_area]

    @property
    def frames(self) -> int:
        return self.boxes.shape[1]

    def labelled(self, rows: NDArray[np.intp], labels: NDArray[np.intp]) -> Tubelets:
        """Each of `rows` as one class. A row may stand for several."""
        return Tubelets(
            boxes=self.boxes[rows],
            labels=labels.astype(np.int64),
            scores=self.scores[rows, labels],
            entropy=self.entropy[rows],
            variance=self.variance[rows],
        )

    def require_frames(self, frames: int) -> None:
        if self.frames != frames:
            raise InputError(f"Tubelets must have {frames} frames, not {self.frames}.")


class ActionObservation(NamedTuple):
    """What an action detector makes of the window that ends with a picture."""

    window: Proposals
    """The tubelets of one plain pass, for the host, each with its sampled uncertainty."""
    sampled: Detections
    """The sampled tubelets' boxes in that picture: what steers the sensor."""
    temporal: Detections | None = None
    """If given, these steer the temporal control, and `sampled` the spatial one alone."""


def tubelet_iou(
    boxes: TubeletBoxes, others: TubeletBoxes
) -> Annotated[NDArray[np.float64], "tubelet other"]:
    """The mean over the frames of the boxes' IoU."""
    frames = zip(boxes.swapaxes(0, 1), others.swapaxes(0, 1), strict=True)
    return np.mean([box_iou(*frame) for frame in frames], axis=0)


def _check(boxes: np.ndarray, scores: np.ndarray) -> None:
    if boxes.shape[2:] != (4,) or not boxes.shape[1]:
        raise InputError(f"Tubelets must have shape (N, K, 4), not {boxes.shape}.")
    if scores.ndim != 2 or len(scores) != len(boxes) or not scores.shape[1]:
        raise InputError(f"Scores must have shape ({len(boxes)}, classes), not {scores.shape}.")
    is_sound = np.isfinite(boxes).all(axis=(1, 2)) & np.isfinite(scores).all(axis=1)
    is_sound &= (boxes[..., 2:] >= boxes[..., :2]).all(axis=(1, 2))
    if not is_sound.all():
        row = is_sound.argmin()
        raise InputError(f"Tubelet {row} must have finite scores and finite x1 y1 x2 y2 boxes.")


def _optional(name: str, given: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.float64]:
    values = np.full(shape, np.nan) if given is None else np.asarray(given, np.float64)
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {values.shape}.")
    return values
