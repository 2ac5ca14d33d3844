"""Tables of true and tracked boxes, as the overlaps that every tracking score starts from."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from vidoubt.arrays import XYXY
from vidoubt.boxes.geometry import box_iou
from vidoubt.scores.resampling import Vector

Indices = NDArray[np.intp]
Overlaps = Annotated[NDArray[np.float64], "object track"]

EPS = np.finfo(float).eps
"""TrackEval's allowance for rounding."""

_DISTRACTOR_IOU = 0.5  # The benchmark's, whatever IoU the scores ask for.


class Instant(NamedTuple):
    """One class in one frame. Ids count from 0 within the sequence."""

    time: int
    objects: Indices
    tracks: Indices
    meetings: tuple[Indices, ...]
    """The places in both of the boxes that overlap. In a crowd, most do not."""
    overlaps: Vector

    @property
    def iou(self) -> Overlaps:
        return self.matrix(self.overlaps)

    def matrix(self, values: NDArray) -> Annotated[NDArray, "object track"]:
        """From a value for each meeting, with 0 elsewhere."""
        matrix = np.zeros((len(self.objects), len(self.tracks)), values.dtype)
        matrix[self.meetings] = values
        return matrix


class Pairs:
    """The objects and tracks that ever meet in a sequence. In a long one, most never do."""

    def __init__(self, sequence: list[Instant]) -> None:
        objects = np.concatenate([now.objects[now.meetings[0]] for now in sequence])
        tracks = np.concatenate([now.tracks[now.meetings[1]] for now in sequence])
        width = tracks.max(initial=0) + 1
        codes, self._of_meeting = np.unique(objects * width + tracks, return_inverse=True)
        self.objects, self.tracks = np.divmod(codes, width)
        ends = np.cumsum([len(now.overlaps) for now in sequence])
        self.at = np.split(self._of_meeting, ends[:-1])
        """For each instant, the pair of each meeting."""

    def total(self, values: list[NDArray]) -> Vector:
        """Each pair's sum, from a value for each meeting of each instant."""
        return np.bincount(self._of_meeting, np.concatenate(values)).astype(np.float64)


def sequences(
    tracks: pd.DataFrame, truth: pd.DataFrame, frames: pd.DataFrame, min_iou: float
) -> Iterator[list[Instant]]:
    """One for each run and class, in time order, without what is ignored."""
    true, ours = truth[~truth["ignored"].to_numpy(bool)], tracks[~_is_distracted(tracks, truth)]
    columns = ["time", "track", "label", *XYXY]
    boxes = pd.concat([true[columns], ours[columns]], ignore_index=True).astype(np.float64)
    boxes["is_true"] = boxes.index < len(true)
    boxes["run"] = frames["run"].to_numpy()[boxes["time"].to_numpy(np.intp)]
    # A frame's rows keep their order, which settles ties as it does in TrackEval.
    for _, sequence in boxes.sort_values("time", kind="stable").groupby(["run", "label"]):
        yield list(_instants(sequence, min_iou))


def assign(iou: Overlaps, min_iou: float, bonus: Overlaps | float = 0) -> tuple[Indices, Indices]:
    """Of the pairs that overlap enough, the one-to-one choice with the most overlap and bonus."""
    worth = np.where(iou >= min_iou - EPS, bonus + iou, 0)
    rows, columns = linear_sum_assignment(worth, maximize=True)
    is_match = worth[rows, columns] > EPS
    return rows[is_match], columns[is_match]


def lifetimes(sequence: list[Instant]) -> tuple[Indices, Indices]:
    """The number of boxes of each object, and of each track."""
    return (
        np.bincount(np.concatenate([now.objects for now in sequence])),
        np.bincount(np.concatenate([now.tracks for now in sequence])),
    )


def _is_distracted(tracks: pd.DataFrame, truth: pd.DataFrame) -> NDArray[np.bool_]:
    """Which tracked boxes are assigned to an ignored box of their class.

    The class's true boxes compete for them, and so do the boxes of no class, whose label is -1.
    """
    boxes, true_boxes = tracks[XYXY].to_numpy(np.float64), truth[XYXY].to_numpy(np.float64)
    labels, ignored = truth["label"].to_numpy(), truth["ignored"].to_numpy(bool)
    in_frame, ours = truth.groupby("time").indices, tracks.groupby(["time", "label"]).indices
    is_distracted = np.zeros(len(tracks), bool)
    for time, label in ours.keys() & truth[ignored].groupby(["time", "label"]).indices.keys():
        rows, rivals = ours[time, label], in_frame[time]
        rivals = rivals[(labels[rivals] == label) | (labels[rivals] < 0)]
        takers, taken = assign(box_iou(true_boxes[rivals], boxes[rows]), _DISTRACTOR_IOU)
        is_distracted[rows[taken]] = (ignored[rivals] & (labels[rivals] == label))[takers]
    return is_distracted


def _instants(boxes: pd.DataFrame, min_iou: float) -> Iterator[Instant]:
    xyxy, is_true = boxes[XYXY].to_numpy(), boxes["is_true"].to_numpy()
    ids = boxes.groupby("is_true")["track"].rank(method="dense").to_numpy(np.intp) - 1
    for time, rows in boxes.groupby("time").indices.items():
        true, ours = rows[is_true[rows]], rows[~is_true[rows]]
        iou = box_iou(xyxy[true], xyxy[ours])
        meetings = np.nonzero((iou > 0) | (iou >= min_iou))  # A `min_iou` of 0 admits any pair.
        yield Instant(int(time), ids[true], ids[ours], meetings, iou[meetings])
