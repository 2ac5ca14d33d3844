"""Tubelets, which are an actor's boxes in each of a window's K frames."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.boxes.detections import Columns, Detections
from vidoubt.boxes.geometry import TubeletBoxes, box_iou
from vidoubt.boxes.kernels import greedy_nms
from vidoubt.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Tubelets(Columns):
    """Like `Detections`, but with a box and its variance for each of K frames."""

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

    def nms(self, *, max_iou: float, max_detections: int) -> Tubelets:
        """Run NMS within each class, and return those that stay, best first."""
        return self[greedy_nms(self.boxes, self.scores, self.labels, max_iou, max_detections)]


class Proposals:
    """A detector's N tubelets for one window, before NMS and with a score for every class.

    A tubelet is dropped if one of its boxes has no area.

    Args:
        boxes: (N, K, 4), as `x1 y1 x2 y2` in each of K frames.
        scores: (N, classes), without the background.
        entropy: (N,), or NaN if not given.
        variance: (N, K, 4), of the centre, width and height, or NaN if not given.

    >>> Proposals([[[0, 0, 10, 10], [2, 0, 12, 10]]], scores=[[0.9, 0.1]]).frames
    2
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
        """Select `rows`, each with one of `labels` as its class. A row may be repeated."""
        return Tubelets(
            boxes=self.boxes[rows],
            labels=labels,
            scores=self.scores[rows, labels],
            entropy=self.entropy[rows],
            variance=self.variance[rows],
        )

    def require_frames(self, frames: int) -> None:
        if self.frames != frames:
            raise InputError(f"Tubelets must have {frames} frames, not {self.frames}.")


class ActionObservation(NamedTuple):
    """An action detector's output for the window that ends with the latest image."""

    window: Proposals
    """The tubelets of one plain pass, for the host, each with its sampled uncertainty."""
    sampled: Detections
    """The sampled tubelets' boxes in that image. These steer the sensor."""
    temporal: Detections | None = None
    """If given, these steer the temporal control, and `sampled` the spatial one alone."""


def tubelet_iou(
    boxes: ArrayLike, others: ArrayLike
) -> Annotated[NDArray[np.float64], "tubelet other"]:
    """Compute the overlap of every pair of tubelets: the mean of their boxes' IoU.

    Args:
        boxes: (N, K, 4).
        others: (M, K, 4).

    Returns:
        (N, M).

    >>> tubelet_iou([[[0, 0, 10, 10], [0, 0, 10, 10]]], [[[0, 0, 10, 10], [0, 0, 10, 5]]])
    array([[0.75]])
    """
    frames = zip(*(np.asarray(each).swapaxes(0, 1) for each in (boxes, others)), strict=True)
    return np.mean([box_iou(*frame) for frame in frames], axis=0)


def _check(boxes: np.ndarray, scores: np.ndarray) -> None:
    if boxes.shape[2:] != (4,) or not boxes.shape[1]:
        raise InputError(f"Tubelets must have shape (N, K, 4), not {boxes.shape}.")
    if scores.ndim != 2 or len(scores) != len(boxes) or not scores.shape[1]:
        raise InputError(f"Scores must have shape ({len(boxes)}, classes), not {scores.shape}.")
    is_valid = np.isfinite(boxes).all(axis=(1, 2)) & np.isfinite(scores).all(axis=1)
    is_valid &= (boxes[..., 2:] >= boxes[..., :2]).all(axis=(1, 2))
    if not is_valid.all():
        row = is_valid.argmin()
        raise InputError(f"Tubelet {row} must have finite scores and finite x1 y1 x2 y2 boxes.")


def _optional(name: str, given: ArrayLike | None, shape: tuple[int, ...]) -> NDArray[np.float64]:
    values = np.full(shape, np.nan) if given is None else np.asarray(given, np.float64)
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {values.shape}.")
    return values
