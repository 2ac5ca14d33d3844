"""Run-length encoding of images, and sums over regions.

A run is a horizontal stretch of equal pixels. A frame has far fewer runs than pixels, so most work
on segments is done on runs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import SegmentIds
from vidoubt.jit import as_float32, kernel

Indices = NDArray[np.intp]


class Runs(NamedTuple):
    """Run i covers `image[row[i], start[i]:stop[i]]`."""

    row: Indices
    start: Indices
    stop: Indices

    @property
    def length(self) -> Indices:
        return self.stop - self.start

    def read(self, image: NDArray) -> NDArray:
        """Each run's value in `image`."""
        return image.take(self.row * image.shape[1] + self.start)

    def take(self, indices: Indices) -> Runs:
        return Runs(self.row[indices], self.start[indices], self.stop[indices])


def find_runs(*images: NDArray) -> Runs:
    """Find the longest runs along which none of the images changes, in reading order."""
    begins = np.zeros(images[0].shape, bool)
    begins[:, 0] = True
    for image in images:
        pixels = image.reshape(-1)
        begins.reshape(-1)[1:] |= pixels[1:] != pixels[:-1]
    return Runs(*_split_rows(begins, int(np.count_nonzero(begins))))


@kernel
def _split_rows(begins: NDArray[np.bool_], count: int) -> tuple[Indices, Indices, Indices]:
    height, width = begins.shape
    rows, stop = np.empty(count, np.intp), np.empty(count, np.intp)
    start = np.empty(count + 1, np.intp)
    found = np.uintp(0)
    for row in range(height):
        first = found
        # Always write, and advance only on a hit: a branch here would often be mispredicted.
        for col in range(width):
            start[found] = col
            found += np.uintp(begins[row, col])
        start[found] = width
        for run in range(first, found):
            rows[run], stop[run] = row, start[run + 1]
    return rows, start[:count], stop


def intersect(runs: Runs, others: Runs, width: int) -> tuple[Indices, Indices, Indices]:
    """Find the overlapping pairs. Returns their indices in both, and the pixels that they share.

    `runs` may stick out of the frame. `others` must lie in it, in reading order.
    """
    start, stop = (runs.row * width + edge.clip(0, width) for edge in (runs.start, runs.stop))
    other_start, other_stop = others.row * width + others.start, others.row * width + others.stop
    first = np.searchsorted(other_stop, start, side="right")
    meetings = np.searchsorted(other_start, stop) - first
    run = np.repeat(np.arange(len(start)), meetings)
    other = np.arange(len(run)) + (first + meetings - np.cumsum(meetings))[run]
    shared = np.minimum(stop[run], other_stop[other]) - np.maximum(start[run], other_start[other])
    return run, other, shared


class RegionSums:
    """Does the work of `np.bincount(regions, image)` for many images and the same regions.

    Whole rows are added to a running total per column, which vectorises whatever the regions'
    shapes. A total is added to a region's sum only where its column leaves that region.
    """

    def __init__(self, regions: SegmentIds, count: int) -> None:
        self._exits = _find_exits(regions)
        self._count = count

    def __call__(self, images: NDArray) -> NDArray[np.float64]:
        """Sum (..., H, W) images over each region, giving (..., regions)."""
        sums = np.zeros((*images.shape[:-2], self._count))
        stack = as_float32(images).reshape(-1, *images.shape[-2:])
        _add_columns(stack, *self._exits, sums.reshape(-1, self._count))
        return sums


# Unsigned, because numba tests a signed index for being negative at every use.
Unsigned = NDArray[np.uint32]


@kernel
def _find_exits(regions: SegmentIds) -> tuple[Unsigned, Unsigned, Unsigned]:
    """Find the exits: the pixels that have another region, or the frame's edge, below them.

    Returns the index of each row's first exit, and each exit's column and region.
    """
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
