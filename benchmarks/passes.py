"""Observers timed in turn on the same images, against a plain pass."""

import torch
from timing import Stopwatch

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Detections
from vidoubt.models.observer import Observer


def race(observers: dict[str, Observer], images: list[RGBImage]) -> dict[str, list[Detections]]:
    """Prints each one's time, and returns what it sampled. One is named "plain pass"."""
    torch.manual_seed(0)
    watch, found = Stopwatch(), {name: [] for name in observers}
    for observer in observers.values():
        observer(images[0])
    for image in images:
        for name, observer in observers.items():
            found[name].append(watch.timed(name, observer)(image).sampled)
    for name, seconds in watch.seconds.items():
        passes = seconds / watch.seconds["plain pass"]
        print(f"{name}: {1000 * seconds / len(images):.1f} ms, {passes:.2f} plain passes")
    return found
