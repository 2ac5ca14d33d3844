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
    columns = ["time", "track", "label", *XYXY]
    boxes = pd.concat([truth[columns], tracks[columns]], ignore_index=True).astype(np.float64)
    boxes["role"] = np.append(np.where(truth["ignored"], "ignored", "true"), ["ours"] * len(tracks))
    boxes["run"] = frames["run"].to_numpy()[boxes["time"].to_numpy(np.intp)]
    for _, sequence in boxes.sort_values(["time", "track"]).groupby(["run", "label"]):
        yield list(_instants(sequence, min_iou))


def assign(iou: Overlaps, allowed: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """As many allowed pairs as can be made, and among such choices the one of most overlap."""
    rows, columns = linear_sum_assignment(np.where(allowed, 1 - iou, len(iou) + 1))
    return rows[allowed[rows, columns]], columns[allowed[rows, columns]]


def lifetimes(sequence: list[Instant]) -> tuple[Indices, Indices]:
    """The number of boxes of each object, and of each track."""
    return (
        np.bincount(np.concatenate([now.objects for now in sequence])),
        np.bincount(np.concatenate([now.tracks for now in sequence])),
    )


def _instants(boxes: pd.DataFrame, min_iou: float) -> Iterator[Instant]:
    xyxy = boxes[XYXY].to_numpy()
    ids = boxes.groupby("role")["track"].rank(method="dense").to_numpy(np.intp) - 1
    roles = [(boxes["role"] == role).to_numpy() for role in ("true", "ignored", "ours")]
    for time, rows in boxes.groupby("time").indices.items():
        true, ignored, ours = (rows[has_role[rows]] for has_role in roles)
        iou = box_iou(xyxy[true], xyxy[ours])
        if len(ignored):
            is_kept = box_iou(xyxy[ignored], xyxy[ours]).max(axis=0) < min_iou
            is_kept[assign(iou, iou >= min_iou)[1]] = True
            ours, iou = ours[is_kept], iou[:, is_kept]
        meetings = np.nonzero((iou > 0) | (iou >= min_iou))  # A `min_iou` of 0 admits any pair.
        yield Instant(int(time), ids[true], ids[ours], meetings, iou[meetings])
