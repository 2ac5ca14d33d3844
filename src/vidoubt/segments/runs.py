"""Images as horizontal runs of equal pixels.

A frame has far fewer runs than pixels, so whatever can be done a run at a time is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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

    def take(self, indices: Indices) -> "Runs":
        return Runs(self.row[indices], self.start[indices], self.stop[indices])


def find_runs(*images: NDArray) -> Runs:
    """The longest runs along which none of the images changes, in reading order."""
    height, width = images[0].shape
    begins = np.zeros(height * width + 1, bool)
    begins[::width] = True
    for image in images:
        pixels = image.reshape(-1)
        begins[1:-1] |= pixels[1:] != pixels[:-1]
    edges = np.flatnonzero(begins)
    row = edges[:-1] // width
    row_edge = row * width
    return Runs(row, edges[:-1] - row_edge, edges[1:] - row_edge)


def intersect(runs: Runs, others: Runs, width: int) -> tuple[Indices, Indices, Indices]:
    """Each pair of one of `runs` and one of `others` that meet, and the pixels they share.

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
