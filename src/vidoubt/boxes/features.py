"""Numbers that tell a true detection from a false one, with no ground truth and no later frame."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from vidoubt.boxes.detections import Detections
from vidoubt.boxes.geometry import Boxes, areas, box_iou

_RIVALS = ["rival_iou", "rival_pressure", "inside_rival", "around_rival"]
_HISTORY = ["last_overlap", "mean_overlap"]
FEATURES = ["score", "centre_sigma", "candidates", "votes", "agreement", *_RIVALS, *_HISTORY]

Columns = list[NDArray[np.float64]]

_SAME_TRACK = 0.4
_RATE = 0.1
_TINY, _SMALL = 1e-6, 1e-3


class BoxFeatures:
    """Serves one video. None depends on a box's class, place or size, which belong to one scene."""

    def __init__(self) -> None:
        self._boxes: Boxes = np.empty((0, 4))
        self._labels = np.empty(0, np.int64)
        self._sums = np.empty((0, 2))

    def update(self, found: Detections) -> Annotated[NDArray[np.float32], "box FEATURES"]:
        """Takes every frame in turn."""
        columns = [*_own(found), *_rivals(found), *self._history(found)]
        return np.column_stack(columns).astype(np.float32)

    def _history(self, found: Detections) -> Columns:
        """A box continues the last frame's that it overlaps most, even if another does too."""
        overlaps = box_iou(found.boxes, self._boxes) * (found.labels[:, None] == self._labels)
        # The last column, of no overlap and no past, wins only for a box that starts a track.
        earlier = np.column_stack([overlaps, np.full(len(found), _SAME_TRACK)]).argmax(axis=1)
        overlap = np.pad(overlaps, ((0, 0), (0, 1)))[np.arange(len(found)), earlier]
        # The mean has its weight beside it, so that a young track's is not pulled towards 0.
        sums = np.pad(self._sums, ((0, 1), (0, 0)))[earlier]
        sums += _RATE * (np.column_stack([overlap, np.ones(len(found))]) - sums)
        self._boxes, self._labels, self._sums = found.boxes, found.labels, sums
        return [overlap, sums[:, 0] / sums[:, 1]]


def _own(found: Detections) -> Columns:
    candidates, votes, agreement = found.support.T
    sizes = found.boxes[:, 2:] - found.boxes[:, :2]
    centre_sigma = (np.sqrt(found.variance[:, :2]) / sizes).mean(axis=1)
    score = logit(found.scores.clip(_TINY, 1 - _TINY))
    return [
        score,
        np.log(centre_sigma + _SMALL),
        np.log1p(candidates),
        np.log(votes + _TINY),
        agreement,
    ]


def _rivals(found: Detections) -> Columns:
    """The most that it overlaps a better detection of any class; all but the first by its score."""
    iou, area = box_iou(found.boxes, found.boxes), areas(found.boxes)
    is_better = found.scores > found.scores[:, None]
    shared = iou * (area[:, None] + area) / (1 + iou)
    weighted = (each * found.scores for each in (iou, shared / area[:, None], shared / area))
    return [(each * is_better).max(axis=1, initial=0) for each in (iou, *weighted)]
