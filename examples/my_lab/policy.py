"""A policy: give regions to small objects only, as large ones survive downsampling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.detections import Detections


@dataclass
class SmallObjects:
    th_conf: float
    """A key of vidoubt's own policies, which this one gets because it names it."""
    max_height: float = 48

    def __call__(self, detections: Detections) -> NDArray[np.bool]:
        heights = detections.boxes[:, 3] - detections.boxes[:, 1]
        return (detections.scores >= self.th_conf) & (heights <= self.max_height)
