"""The host's tracker: SORT within each class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.geometry import Boxes
from vidoubt.boxes.sort import Sort

_CLASS_GAP = 2.0**20
_SIDEWAYS = np.array([_CLASS_GAP, 0, _CLASS_GAP, 0])


class Tracks(NamedTuple):
    ids: NDArray[np.int64]
    labels: NDArray[np.int64]
    boxes: Boxes


def track_by_class(sort: Sort, boxes: Boxes, labels: NDArray[np.int64]) -> Tracks:
    """One frame's update. With the classes moved far apart, one tracker serves them all."""
    ids, apart = sort.update(boxes + labels[:, None] * _SIDEWAYS)
    labels = np.rint(apart[:, 0] / _CLASS_GAP).astype(np.int64)
    return Tracks(ids, labels, apart - labels[:, None] * _SIDEWAYS)
