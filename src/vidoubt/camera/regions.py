"""Predict where the next frame should be read in full."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.geometry import Boxes, box_iou, widened
from vidoubt.boxes.sort import BoxFilters, match_pairs
from vidoubt.camera.sensor import Regions


class RegionPredictor:
    """Serves one video. A region starts with one detection and outlives `max_misses` frames.

    `margin` widens it on each side, as a share of its size.
    """

    def __init__(self, *, margin: float = 0.1, max_misses: int = 1, min_iou: float = 0.3) -> None:
        self._margin, self._max_misses, self._min_iou = margin, max_misses, min_iou
        self._filters = BoxFilters()
        self._expected: Boxes = np.empty((0, 4))
        self._misses = np.empty(0, np.intp)
        self._modalities = np.empty(0, np.intp)

    def update(self, boxes: Boxes, modalities: NDArray[np.intp]) -> Regions:
        """From this frame's kept boxes, and the modality of each, to the next frame's regions."""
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
