"""The closed loop: capture, detect, choose, predict."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Detections, Observation
from vidoubt.boxes.tubelets import ActionObservation
from vidoubt.camera.budget import Budget
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import NO_REGIONS, Capture, Regions, Sensor
from vidoubt.data.footage.records import CameraFrame


class Step[Seen: (Observation, ActionObservation)](NamedTuple):
    capture: Capture
    sight: Seen
    kept: NDArray[np.bool_]
    """Which of the sampled detections the policy kept."""


def run_loop[Seen: (Observation, ActionObservation)](
    shots: Iterable[CameraFrame],
    *,
    sensor: Sensor,
    observer: Callable[[RGBImage], Seen],
    policy: Callable[[Detections], np.ndarray],
    predictor: RegionPredictor,
    budget: Budget | None = None,
) -> Iterator[Step[Seen]]:
    """One video. A frame's regions are settled before its shot is drawn from `shots`.

    `policy` says which detections to keep or, under a `budget`, what each is worth.
    """

    def predicted(by: RegionPredictor, kept: Detections) -> Regions:
        return by.update(kept.boxes, sensor.modalities_under(kept.boxes))

    regions, live, temporal_predictor = NO_REGIONS, None, deepcopy(predictor)
    for shot in shots:
        capture = sensor.capture(shot, regions, live)
        sight = observer(capture.picture)
        kept = policy(sight.sampled)
        if budget:
            kept = budget.choose(sensor, capture, sight.sampled.boxes, worth=kept.astype(float))
        regions = predicted(predictor, sight.sampled[kept])
        if budget:
            regions = budget.top_up(regions)
        if isinstance(sight, ActionObservation) and sight.temporal is not None:
            live = predicted(temporal_predictor, sight.temporal[policy(sight.temporal)]).boxes
        yield Step(capture, sight, kept)
