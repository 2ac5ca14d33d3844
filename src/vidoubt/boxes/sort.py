"""SORT (Bewley et al.): link detections by their overlap with each track's predicted box."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

from vidoubt.bounds import Natural, OpenFraction
from vidoubt.boxes.geometry import Boxes, areas, as_boxes, box_iou

# The state is centre x, centre y, area and aspect ratio, then the velocities of the first three.
_STEP = np.eye(7) + np.eye(7, k=4)
_INITIAL_COVARIANCE = np.diag([10, 10, 10, 10, 1e4, 1e4, 1e4])
_PROCESS_NOISE = np.diag([1, 1, 1, 1, 0.01, 0.01, 1e-4])
_MEASUREMENT_NOISE = np.diag([1.0, 1, 10, 10])
_AREA, _AREA_VELOCITY = 2, 6


class BoxFilters:
    """A batch of constant-velocity Kalman filters, one for each box. Boxes must have an area."""

    def __init__(self) -> None:
        self._mean, self._covariance = np.empty((0, 7)), np.empty((0, 7, 7))

    @property
    def boxes(self) -> Boxes:
        centre, area, aspect = self._mean[:, :2], self._mean[:, 2], self._mean[:, 3]
        width = np.sqrt(area * aspect)
        half = np.stack([width, area / width], axis=1) / 2
        return np.hstack([centre - half, centre + half])

    def predict(self) -> None:
        would_vanish = self._mean[:, _AREA] + self._mean[:, _AREA_VELOCITY] <= 0
        self._mean[would_vanish, _AREA_VELOCITY] = 0
        self._mean = self._mean @ _STEP.T
        self._covariance = _STEP @ self._covariance @ _STEP.T + _PROCESS_NOISE

    def correct(self, rows: NDArray[np.intp], seen: Boxes) -> None:
        measured = self._covariance[rows, :4]
        gain = np.linalg.solve(measured[..., :4] + _MEASUREMENT_NOISE, measured).mT
        residual = _measure(seen) - self._mean[rows, :4]
        self._mean[rows] += (gain @ residual[..., None])[..., 0]
        self._covariance[rows] -= gain @ measured

    def replace(self, keep: NDArray[np.bool_], new: Boxes) -> None:
        """Keep the filters in the mask `keep`, and append one at rest for each new box."""
        at_rest = np.hstack([_measure(new), np.zeros((len(new), 3))])
        covariance = np.broadcast_to(_INITIAL_COVARIANCE, (len(new), 7, 7))
        self._mean = np.concatenate([self._mean[keep], at_rest])
        self._covariance = np.concatenate([self._covariance[keep], covariance])


def _measure(boxes: Boxes) -> NDArray[np.float64]:
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    return np.column_stack([(boxes[:, :2] + boxes[:, 2:]) / 2, width * height, width / height])


Indices = NDArray[np.intp]

_TRACK = np.dtype([("id", np.int64), ("hits_in_a_row", np.int64), ("misses", np.int64)])


class Sort:
    """Track boxes through a video. Make one for each video.

    Args:
        min_iou: The IoU that a detection needs with a track's predicted box.
        min_hits: Matches in a row before a track is reported, except in the video's first
            `min_hits` frames. A track's first detection does not count.
        max_misses: A track ends after more frames than this without a detection.

    >>> tracker = Sort()
    >>> [tracker.update([[x, 0, x + 20, 20]])[0].tolist() for x in (0, 2, 90)]
    [[1], [1], [2]]
    """

    def __init__(
        self, *, min_iou: OpenFraction = 0.3, min_hits: Natural = 3, max_misses: Natural = 1
    ) -> None:
        self._min_iou, self._min_hits, self._max_misses = min_iou, min_hits, max_misses
        self._filters = BoxFilters()
        self._tracks = np.empty(0, _TRACK)
        self._frames = self._started = 0

    def update(self, xyxy: ArrayLike) -> tuple[NDArray[np.int64], Boxes]:
        """Take the next frame's boxes (N, 4), even if there are none.

        Returns:
            The ids (M,) and filtered boxes (M, 4) of the confirmed tracks seen in this frame.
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

        is_confirmed = self._tracks["hits_in_a_row"] >= self._min_hits
        shown = (self._tracks["misses"] == 0) & (is_confirmed | (self._frames <= self._min_hits))
        return self._tracks["id"][shown], self._filters.boxes[shown]

    def _replace(self, keep: NDArray[np.bool_], new: Boxes) -> None:
        started = np.zeros(len(new), _TRACK)
        started["id"] = self._started + 1 + np.arange(len(new))
        self._started += len(new)
        self._tracks = np.concatenate([self._tracks[keep], started])
        self._filters.replace(keep, new)


def match_pairs(iou: NDArray[np.float64], min_iou: float) -> tuple[Indices, Indices]:
    """Match rows to columns by the Hungarian method, and drop the pairs under `min_iou`.

    As in the reference SORT, pairs that are already one to one stand, even if others sum to more.
    """
    rows, columns = np.nonzero(iou > min_iou)
    if len(rows) == len(set(rows.tolist())) == len(set(columns.tolist())) > 0:
        return rows, columns
    rows, columns = linear_sum_assignment(iou, maximize=True)
    is_close = iou[rows, columns] >= min_iou
    return rows[is_close], columns[is_close]
