"""Which detections deserve a region."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.detections import Detections
from vidoubt.boxes.geometry import areas
from vidoubt.errors import InputError

THRESHOLDS = {
    "none": (),
    "floor": (),
    "confidence": ("th_conf",),
    "false_positive": ("th_conf", "th_low"),
    "false_negative": ("th_conf", "th_high"),
    "hybrid": ("th_conf", "th_low", "th_high"),
    "thrifty": ("th_worth",),
    "learned": ("th_worth",),
}
"""Those that each policy reads. One without any keeps nothing."""

PER_BIT = ("thrifty", "learned")
RANKING = ("confidence", *PER_BIT)
"""Those that have one threshold, which a bandwidth can set."""

_UNIT_SIDE = 32


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Uncertainty is entropy over the frame's largest, or with `scale="classes"` over log(classes).

    `classes` counts the background too.
    """

    name: str
    classes: int
    th_conf: float = 0.3
    th_low: float = 0.9
    th_high: float = 0.7
    th_worth: float = 0.1
    thrift: float = 1.0
    scale: str = "frame"

    def __call__(self, detections: Detections) -> NDArray[np.bool_]:
        if self.name in PER_BIT:
            return self.worth(detections) >= self.th_worth
        reads, uncertainty = THRESHOLDS[self.name], self.uncertainty(detections)
        is_confident = detections.scores >= self.th_conf
        keep = is_confident & ("th_conf" in reads)
        if "th_low" in reads:
            keep &= uncertainty <= self.th_low
        if "th_high" in reads:
            doubtful = np.flatnonzero(~is_confident & (uncertainty > self.th_high))
            # An anchor's runner-up class repeats its box, and must not undo the verdict on it.
            twins = detections.boxes[doubtful, None] == detections.boxes[is_confident]
            keep[doubtful[~twins.all(axis=2).any(axis=1)]] = True
        return keep

    def worth(self, detections: Detections) -> NDArray[np.float64]:
        """The score. `thrifty` sets it against the bits, and `learned` the quality likewise.

        A small object gains most from its region, and costs least.
        """
        if self.name not in PER_BIT:
            return detections.scores
        trust = detections.quality if self.name == "learned" else detections.scores
        if np.isnan(trust).any():
            raise InputError("The learned policy needs an observer that is wrapped in WithQuality.")
        return trust / (areas(detections.boxes) / _UNIT_SIDE**2) ** self.thrift

    def uncertainty(self, detections: Detections) -> NDArray[np.float64]:
        # On the frame's scale, its only candidate would always be the most uncertain.
        if self.scale == "classes" or len(detections) < 2:
            return np.minimum(detections.entropy / math.log(self.classes), 1)
        return detections.entropy / (detections.entropy.max() or 1)
