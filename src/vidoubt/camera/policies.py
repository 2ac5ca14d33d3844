"""Policies, which choose the detections that get a region of interest in the next frame."""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.bounds import Count, Fraction, NonNegative, Positive
from vidoubt.boxes.detections import Detections
from vidoubt.boxes.geometry import areas
from vidoubt.errors import InputError


class PolicyLike(Protocol):
    """What `run_loop` needs of a policy.

    To work under a bandwidth, it also has `worth(detections)`, which returns N numbers. Detections
    then get regions by falling worth for as long as the bits last, and none with a worth of 0.
    """

    def __call__(self, detections: Detections, /) -> ArrayLike:
        """Take a frame's N detections, and return N booleans: which of them get a region."""


PolicyName = Literal[
    "none",
    "floor",
    "confidence",
    "false_positive",
    "false_negative",
    "hybrid",
    "thrifty",
    "learned",
]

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
"""The thresholds that each policy reads. One that reads none keeps no detection."""

PER_BIT = ("thrifty", "learned")
"""The policies that weigh a detection against the bits of its region."""

RANKING = ("confidence", *PER_BIT)
"""The policies with a single threshold, which a bandwidth can replace."""

_UNIT_SIDE = 32


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The paper's policies, and two that weigh a detection against its cost.

    Args:
        name: Which policy. `none` and `floor` keep nothing.
        classes: The detector's number of classes, with the background.
        th_conf: The score from which a detection is confident.
        th_low: `false_positive` and `hybrid` drop confident detections more uncertain than this.
        th_high: `false_negative` and `hybrid` keep other detections more uncertain than this.
        th_worth: The `worth` that `thrifty` and `learned` ask for.
        thrift: The power of a box's area by which those two divide.
        scale: Uncertainty is entropy over the frame's largest, or over log(`classes`).

    >>> found = Detections(
    ...     boxes=[[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]],
    ...     labels=[0, 0, 0],
    ...     scores=[0.9, 0.2, 0.05],
    ...     entropy=[0.3, 1.0, 0.2],
    ...     variance=np.zeros((3, 4)),
    ... )
    >>> Policy(name="hybrid", classes=3)(found)
    array([ True,  True, False])
    """

    name: PolicyName
    classes: Count
    th_conf: Fraction = 0.3
    th_low: Fraction = 0.9
    th_high: Fraction = 0.7
    th_worth: Positive = 0.1
    thrift: NonNegative = 1.0
    scale: Literal["frame", "classes"] = "frame"

    def __post_init__(self) -> None:
        if self.name not in THRESHOLDS:
            raise InputError(
                f"policy.name must be one of {', '.join(THRESHOLDS)}, not {self.name}."
            )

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
            # An anchor's runner-up class repeats its box, and must not bring back a dropped one.
            twins = detections.boxes[doubtful, None] == detections.boxes[is_confident]
            keep[doubtful[~twins.all(axis=2).any(axis=1)]] = True
        return keep

    def worth(self, detections: Detections) -> NDArray[np.float64]:
        """Rank the detections for a `Budget`: by score, or by score or quality per area.

        `thrifty` and `learned` divide by the area, as a small object gains most from its region
        and costs least.
        """
        if self.name not in PER_BIT:
            return detections.scores
        probability = detections.quality if self.name == "learned" else detections.scores
        if np.isnan(probability).any():
            raise InputError("The learned policy needs an observer that is wrapped in WithQuality.")
        return probability / (areas(detections.boxes) / _UNIT_SIDE**2) ** self.thrift

    def uncertainty(self, detections: Detections) -> NDArray[np.float64]:
        """Scale each detection's entropy to lie from 0 to 1."""
        # On the frame's scale, a lone detection would always be the most uncertain.
        if self.scale == "classes" or len(detections) < 2:
            return np.minimum(detections.entropy / math.log(self.classes), 1)
        return detections.entropy / (detections.entropy.max() or 1)
