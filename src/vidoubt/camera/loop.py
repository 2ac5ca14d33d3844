"""The closed loop: capture, detect, choose, predict."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Picture
from vidoubt.boxes.detections import Detections, Sight
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import NO_REGIONS, Capture, Sensor
from vidoubt.data.footage.records import Shot


class Step(NamedTuple):
    capture: Capture
    sight: Sight
    kept: NDArray[np.bool_]
    """Which of the sampled detections the policy kept."""


def run_loop(
    shots: Iterable[Shot],
    *,
    sensor: Sensor,
    observer: Callable[[Picture], Sight],
    policy: Callable[[Detections], NDArray[np.bool_]],
    predictor: RegionPredictor,
) -> Iterator[Step]:
    """One video. A frame's regions are settled before its shot is drawn from `shots`."""
    regions = NO_REGIONS
    for shot in shots:
        capture = sensor.capture(shot, regions)
        sight = observer(capture.picture)
        kept = policy(sight.sampled)
        boxes = sight.sampled.boxes[kept]
        regions = predictor.update(boxes, sensor.modalities_under(boxes))
        yield Step(capture, sight, kept)
