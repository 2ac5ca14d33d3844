"""Sums of images over regions."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import SegmentIds
from vidoubt.jit import as_float32, kernel


class RegionSums:
    """Does the work of `np.bincount(regions, image)` for many images and the same regions.

    Whole rows are added to a running total per column, which vectorises whatever the regions'
    shapes. A total is banked only where its column leaves a region.
    """

    def __init__(self, regions: SegmentIds, count: int) -> None:
        self._exits = _find_exits(regions)
        self._count = count

    def __call__(self, images: NDArray) -> NDArray[np.float64]:
        """The sums of one image, or of each in a stack: the last two axes become one of regions."""
        sums = np.zeros((*images.shape[:-2], self._count))
        stack = as_float32(images).reshape(-1, *images.shape[-2:])
        _add_columns(stack, *self._exits, sums.reshape(-1, self._count))
        return sums


# Unsigned, because numba tests a signed index for being negative at every use.
Unsigned = NDArray[np.uint32]


@kernel
def _find_exits(regions: SegmentIds) -> tuple[Unsigned, Unsigned, Unsigned]:
    """The pixels with another region, or none, below: each row's first, their columns, regions."""
    height, width = regions.shape
    first_exit = np.zeros(height + 1, np.uint32)
    column, region = np.empty(regions.size, np.uint32), np.empty(regions.size, np.uint32)
    found = np.uintp(0)
    for row in range(height):
        last_row, below = row == height - 1, min(row + 1, height - 1)
        for col in range(width):
            column[found] = col
            found += np.uintp(last_row | (regions[row, col] != regions[below, col]))
        first_exit[row + 1] = found
        for i in range(first_exit[row], first_exit[row + 1]):
            region[i] = regions[row, column[i]]
    return first_exit, column, region


@kernel
def _add_columns(
    images: NDArray[np.float32],
    first_exit: Unsigned,
    column: Unsigned,
    region: Unsigned,
    sums: NDArray[np.float64],
) -> None:
    count, height, width = images.shape
    running = np.zeros(width)
    for image in range(count):
        for row in range(height):
            for col in range(width):
                running[col] += images[image, row, col]
            for i in range(first_exit[row], first_exit[row + 1]):
                exit_col = column[i]
                sums[image, region[i]] += running[exit_col]
                running[exit_col] = 0
