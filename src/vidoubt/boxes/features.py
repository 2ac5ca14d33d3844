"""Features that tell a true detection from a false one, without labels or later frames."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from vidoubt.boxes.detections import Detections
from vidoubt.boxes.geometry import Boxes, areas, box_iou

_RIVALS = ["rival_iou", "rival_pressure", "inside_rival", "around_rival"]
_HISTORY = ["last_overlap", "mean_overlap"]
FEATURES = ["score", "centre_sigma", "candidates", "votes", "agreement", *_RIVALS, *_HISTORY]

_Features = list[NDArray[np.float64]]

_SAME_TRACK_IOU = 0.4
_MEAN_RATE = 0.1
_TINY, _SMALL = 1e-6, 1e-3


class BoxFeatures:
    """Compute the `FEATURES` of each frame's detections. Make one for each video.

    No feature depends on a box's class, position or size, which would not carry over to another
    scene.
    """

    def __init__(self) -> None:
        self._boxes: Boxes = np.empty((0, 4))
        self._labels = np.empty(0, np.int64)
        self._sums = np.empty((0, 2))

    def update(self, detections: Detections) -> Annotated[NDArray[np.float32], "box FEATURES"]:
        """Take the next frame, even one without detections, and return a row for each."""
        columns = [*_own(detections), *_rivals(detections), *self._history(detections)]
        return np.column_stack(columns).astype(np.float32)

    def _history(self, detections: Detections) -> _Features:
        """Give each box's IoU with its predecessor, and the running mean of that along its track.

        Its predecessor is the last frame's box that it overlaps most, even if another does too.
        """
        overlaps = box_iou(detections.boxes, self._boxes) * (
            detections.labels[:, None] == self._labels
        )
        # The last column, of no overlap and no past, wins only for a box that starts a track.
        earlier = np.column_stack([overlaps, np.full(len(detections), _SAME_TRACK_IOU)]).argmax(
            axis=1
        )
        overlap = np.pad(overlaps, ((0, 0), (0, 1)))[np.arange(len(detections)), earlier]
        # The mean has its weight beside it, so that a young track's is not pulled towards 0.
        sums = np.pad(self._sums, ((0, 1), (0, 0)))[earlier]
        sums += _MEAN_RATE * (np.column_stack([overlap, np.ones(len(detections))]) - sums)
        self._boxes, self._labels, self._sums = detections.boxes, detections.labels, sums
        return [overlap, sums[:, 0] / sums[:, 1]]


def _own(detections: Detections) -> _Features:
    candidates, votes, agreement = detections.support.T
    sizes = detections.boxes[:, 2:] - detections.boxes[:, :2]
    centre_sigma = (np.sqrt(detections.variance[:, :2]) / sizes).mean(axis=1)
    score = logit(detections.scores.clip(_TINY, 1 - _TINY))
    return [
        score,
        np.log(centre_sigma + _SMALL),
        np.log1p(candidates),
        np.log(votes + _TINY),
        agreement,
    ]


def _rivals(detections: Detections) -> _Features:
    """Give each box's largest overlaps with a higher-scoring detection of any class.

    They are the IoU and, weighted by that rival's score, the IoU and the two shares of the areas.
    """
    iou, area = box_iou(detections.boxes, detections.boxes), areas(detections.boxes)
    is_better = detections.scores > detections.scores[:, None]
    shared = iou * (area[:, None] + area) / (1 + iou)
    weighted = (each * detections.scores for each in (iou, shared / area[:, None], shared / area))
    return [(each * is_better).max(axis=1, initial=0) for each in (iou, *weighted)]
