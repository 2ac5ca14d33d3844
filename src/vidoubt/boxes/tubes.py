"""Tubes, which are an actor's boxes in any number of consecutive frames, and their overlap."""

from collections import defaultdict
from typing import NamedTuple

from vidoubt.boxes.geometry import Boxes
from vidoubt.boxes.kernels import mean_iou

_BUCKET_FRAMES = 32


class Tube(NamedTuple):
    """An actor's boxes in consecutive frames, the first of which is `start`."""

    start: int
    boxes: Boxes

    @property
    def stop(self) -> int:
        return self.start + len(self.boxes)

    def between(self, start: int, stop: int) -> Boxes:
        return self.boxes[start - self.start : stop - self.start]


def tube_iou(tube: Tube, other: Tube) -> float:
    """Multiply the boxes' mean IoU on the frames that both tubes cover by their IoU in time.

    >>> import numpy as np
    >>> boxes = np.array([[0, 0, 10, 10]] * 4)
    >>> tube_iou(Tube(0, boxes), Tube(2, boxes[:2]))
    0.5
    """
    start, stop = max(tube.start, other.start), min(tube.stop, other.stop)
    if stop <= start:
        return 0.0
    in_time = (stop - start) / (max(tube.stop, other.stop) - min(tube.start, other.start))
    return mean_iou(tube.between(start, stop), other.between(start, stop)) * in_time


class TubeIndex:
    """Tubes in buckets of time, so that few pairs need to be compared in a long video."""

    def __init__(self) -> None:
        self._tubes: list[Tube] = []
        self._members: dict[int, list[int]] = defaultdict(list)

    def add(self, tube: Tube) -> None:
        for bucket in _buckets(tube):
            self._members[bucket].append(len(self._tubes))
        self._tubes.append(tube)

    def overlaps(self, tube: Tube) -> dict[int, float]:
        """Give a tube's IoU with those near it in time, keyed by the order of adding."""
        near = {index for bucket in _buckets(tube) for index in self._members[bucket]}
        return {index: tube_iou(tube, self._tubes[index]) for index in sorted(near)}


def _buckets(tube: Tube) -> range:
    return range(tube.start // _BUCKET_FRAMES, (tube.stop - 1) // _BUCKET_FRAMES + 1)
