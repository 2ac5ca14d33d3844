"""Observers timed in turn on the same pictures, against a plain pass."""

import torch
from timing import Stopwatch

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Detections
from vidoubt.models.observer import Observer


def race(observers: dict[str, Observer], pictures: list[RGBImage]) -> dict[str, list[Detections]]:
    """Prints each one's time, and returns what it sampled. One is named "plain pass"."""
    torch.manual_seed(0)
    watch, found = Stopwatch(), {name: [] for name in observers}
    for observer in observers.values():
        observer(pictures[0])
    for picture in pictures:
        for name, observer in observers.items():
            found[name].append(watch.timed(name, observer)(picture).sampled)
    for name, seconds in watch.seconds.items():
        passes = seconds / watch.seconds["plain pass"]
        print(f"{name}: {1000 * seconds / len(pictures):.1f} ms, {passes:.2f} plain passes")
    return found
