"""Predict the next frame's regions of interest from the detections that a policy kept."""

import numpy as np
from numpy.typing import ArrayLike

from vidoubt.bounds import Natural, NonNegative, OpenFraction
from vidoubt.boxes.geometry import Boxes, areas, as_boxes, box_iou, widened
from vidoubt.boxes.sort import BoxFilters, match_pairs
from vidoubt.camera.sensor import Regions


class RegionPredictor:
    """Follow the kept detections with SORT's Kalman filter. Make one for each video.

    Args:
        margin: Widens a region on each side, as a share of its size.
        max_misses: The number of frames that a region lasts without a detection.
        min_iou: The IoU with a region that a detection needs to correct it. Others start a region.

    >>> RegionPredictor(margin=0.1).update([[10, 10, 30, 30]], modalities=[0]).boxes
    array([[ 8.,  8., 32., 32.]])
    """

    def __init__(
        self, *, margin: NonNegative = 0.1, max_misses: Natural = 1, min_iou: OpenFraction = 0.3
    ) -> None:
        self._margin, self._max_misses, self._min_iou = margin, max_misses, min_iou
        self._filters = BoxFilters()
        self._expected: Boxes = np.empty((0, 4))
        self._misses = np.empty(0, np.intp)
        self._modalities = np.empty(0, np.intp)

    def update(self, boxes: ArrayLike, modalities: ArrayLike) -> Regions:
        """Take this frame's kept boxes (N, 4) and their modalities (N,), and predict regions."""
        boxes, modalities = as_boxes(boxes), np.asarray(modalities, np.intp)
        has_area = areas(boxes) > 0
        boxes, modalities = boxes[has_area], modalities[has_area]
        found, known = match_pairs(box_iou(boxes, self._expected), self._min_iou)
        self._filters.correct(known, boxes[found])
        self._misses += 1
        self._misses[known], self._modalities[known] = 0, modalities[found]

        stays, is_new = self._misses <= self._max_misses, np.ones(len(boxes), bool)
        is_new[found] = False
        self._filters.replace(stays, boxes[is_new])
        self._misses = np.concatenate([self._misses[stays], np.zeros_like(modalities[is_new])])
        self._modalities = np.concatenate([self._modalities[stays], modalities[is_new]])

        self._filters.predict()
        self._expected = self._filters.boxes
        return Regions(widened(self._expected, self._margin), self._modalities.copy())
