"""SORT (Bewley et al.): link detections by their overlap with each track's predicted box."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

from vidoubt.boxes.geometry import Boxes, areas, as_boxes, box_iou
from vidoubt.boxes.kalman import BoxFilters

Indices = NDArray[np.intp]

_TRACK = np.dtype([("id", np.int64), ("hits_in_a_row", np.int64), ("misses", np.int64)])


class Sort:
    """Serves one video. A track ends after more than `max_misses` frames without a detection."""

    def __init__(self, *, min_iou: float = 0.3, min_hits: int = 3, max_misses: int = 1) -> None:
        self._min_iou, self._min_hits, self._max_misses = min_iou, min_hits, max_misses
        self._filters = BoxFilters()
        self._tracks = np.empty(0, _TRACK)
        self._frames = self._started = 0

    def update(self, xyxy: ArrayLike) -> tuple[NDArray[np.int64], Boxes]:
        """Take a frame's detections, even if there are none, and report ids and filtered boxes.

        A track is reported if it was detected in this frame and has `min_hits` hits in a row,
        or the video is no older than that. Its first detection is not a hit.
        """
        detections = as_boxes(xyxy)
        detections = detections[areas(detections) > 0]
        self._frames += 1
        self._filters.predict()
        detected, matched = match_pairs(box_iou(detections, self._filters.boxes), self._min_iou)
        self._filters.correct(matched, detections[detected])

        is_hit = np.zeros(len(self._tracks), dtype=bool)
        is_hit[matched] = True
        self._tracks["hits_in_a_row"] = (self._tracks["hits_in_a_row"] + 1) * is_hit
        self._tracks["misses"] = (self._tracks["misses"] + 1) * ~is_hit
        self._replace(
            self._tracks["misses"] <= self._max_misses, np.delete(detections, detected, 0)
        )

        is_trusted = self._tracks["hits_in_a_row"] >= self._min_hits
        shown = (self._tracks["misses"] == 0) & (is_trusted | (self._frames <= self._min_hits))
        return self._tracks["id"][shown], self._filters.boxes[shown]

    def _replace(self, keep: NDArray[np.bool_], new: Boxes) -> None:
        started = np.zeros(len(new), _TRACK)
        started["id"] = self._started + 1 + np.arange(len(new))
        self._started += len(new)
        self._tracks = np.concatenate([self._tracks[keep], started])
        self._filters.replace(keep, new)


def match_pairs(iou: NDArray[np.float64], min_iou: float) -> tuple[Indices, Indices]:
    """Pairs that are already one to one stand, even if other pairs would sum to more."""
    rows, columns = np.nonzero(iou > min_iou)
    if len(rows) == len(set(rows.tolist())) == len(set(columns.tolist())) > 0:
        return rows, columns
    rows, columns = linear_sum_assignment(iou, maximize=True)
    is_close = iou[rows, columns] >= min_iou
    return rows[is_close], columns[is_close]
