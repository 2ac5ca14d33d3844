"""Sums of an image over each segment's boundary and interior."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Labels, SegmentIds
from vidoubt.segments.jit import as_float32, kernel

PartSums = Annotated[NDArray[np.float64], "boundary|interior segment"]


class PartSummer:
    """Sums any number of images over the same segments.

    Whole rows are added to a running total per column, which vectorises whatever the segments'
    shapes. A total is banked only where its column leaves a boundary or an interior.
    """

    def __init__(self, labels: Labels, ids: SegmentIds, count: int) -> None:
        height, width = labels.shape
        interior = _interior(labels)
        leaves = np.ones((height, width), bool)
        leaves[:-1] = (labels[:-1] != labels[1:]) | (interior[:-1] != interior[1:])
        exits = np.flatnonzero(leaves)
        # Unsigned indices spare the kernel numba's check for negative ones.
        self._first_exit = np.searchsorted(exits, np.arange(height + 1) * width).astype(np.uint32)
        self._column = (exits - exits // width * width).astype(np.uint32)
        self._part = (ids.take(exits) + np.int32(count) * interior.take(exits)).astype(np.uint32)
        self._count = count

    def __call__(self, image: NDArray) -> PartSums:
        sums = np.zeros(2 * self._count)
        _add_columns(as_float32(image), self._first_exit, self._column, self._part, sums)
        return sums.reshape(2, -1)


def _interior(labels: Labels) -> NDArray[np.bool_]:
    """The pixels whose neighbours inside the frame all have their label."""
    same_across = labels[:, 1:] == labels[:, :-1]
    level = np.ones(labels.shape, bool)
    level[:, 1:] &= same_across
    level[:, :-1] &= same_across
    same_down = (labels[1:] == labels[:-1]) & level[1:] & level[:-1]
    level[1:] &= same_down
    level[:-1] &= same_down
    return level


@kernel
def _add_columns(
    image: NDArray[np.float32],
    first_exit: NDArray[np.uint32],
    column: NDArray[np.uint32],
    part: NDArray[np.uint32],
    sums: NDArray[np.float64],
) -> None:
    height, width = image.shape
    running = np.zeros(width)
    for row in range(height):
        for col in range(width):
            running[col] += image[row, col]
        for i in range(first_exit[row], first_exit[row + 1]):
            sums[part[i]] += running[column[i]]
            running[column[i]] = 0
