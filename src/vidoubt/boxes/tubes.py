"""Tubes: an actor's boxes in any number of consecutive frames."""

from collections import defaultdict
from typing import NamedTuple

from vidoubt.boxes.geometry import Boxes
from vidoubt.boxes.greedy import mean_iou

_STRETCH = 32  # Frames.


class Tube(NamedTuple):
    start: int
    boxes: Boxes

    @property
    def stop(self) -> int:
        return self.start + len(self.boxes)

    def between(self, start: int, stop: int) -> Boxes:
        return self.boxes[start - self.start : stop - self.start]


def tube_iou(tube: Tube, other: Tube) -> float:
    """The mean IoU of the boxes in the frames that both cover, times the IoU in time."""
    start, stop = max(tube.start, other.start), min(tube.stop, other.stop)
    if stop <= start:
        return 0.0
    in_time = (stop - start) / (max(tube.stop, other.stop) - min(tube.start, other.start))
    return mean_iou(tube.between(start, stop), other.between(start, stop)) * in_time


class TubeIndex:
    """Tubes by their stretches of time, so that in a long video few need to be compared."""

    def __init__(self) -> None:
        self._tubes: list[Tube] = []
        self._places: dict[int, list[int]] = defaultdict(list)

    def add(self, tube: Tube) -> None:
        for stretch in _stretches(tube):
            self._places[stretch].append(len(self._tubes))
        self._tubes.append(tube)

    def overlaps(self, tube: Tube) -> dict[int, float]:
        """Its IoU with those near it in time, by their place in the order of adding."""
        near = {place for stretch in _stretches(tube) for place in self._places[stretch]}
        return {place: tube_iou(tube, self._tubes[place]) for place in sorted(near)}


def _stretches(tube: Tube) -> range:
    return range(tube.start // _STRETCH, (tube.stop - 1) // _STRETCH + 1)
