"""Tubes: an actor's boxes in any number of consecutive frames."""

from typing import NamedTuple

from vidoubt.boxes.geometry import Boxes
from vidoubt.boxes.greedy import mean_iou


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
