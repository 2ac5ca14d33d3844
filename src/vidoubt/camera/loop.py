"""The closed loop: capture a frame, detect, choose detections, and predict the next regions."""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage, to_numpy
from vidoubt.boxes.detections import Detections, Observation
from vidoubt.boxes.tubelets import ActionObservation
from vidoubt.camera.budget import Budget
from vidoubt.camera.policies import PolicyLike
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import NO_REGIONS, Capture, Regions, SensorLike
from vidoubt.data.footage.records import CameraFrame
from vidoubt.errors import InputError


class Step[Seen: (Observation, ActionObservation)](NamedTuple):
    """One frame of the closed loop."""

    capture: Capture
    """What the sensor sent."""
    sight: Seen
    """What the observer detected in it."""
    kept: NDArray[np.bool_]
    """Which of `sight.sampled` get a region in the next frame."""


def run_loop[Seen: (Observation, ActionObservation)](
    frames: Iterable[CameraFrame],
    *,
    sensor: SensorLike,
    observer: Callable[[RGBImage], Seen],
    policy: PolicyLike,
    predictor: RegionPredictor,
    budget: Budget | None = None,
) -> Iterator[Step[Seen]]:
    """Run the closed loop over one video, yielding a step per frame. Frames are not kept.

    A frame's regions are settled before it is drawn from `frames`, so the loop is causal.

    Args:
        frames: For each instant, a uint8 image (rows, columns, 3) under each modality's name.
        sensor: Reads each frame, given its regions.
        observer: Detects in what the sensor sent: an `Observer`, `ActionObserver` or `OwnObserver`.
        policy: Says which detections get a region. With a `budget`, pass its `worth` method.
        predictor: Moves those detections to the next frame.
        budget: A bandwidth to hold.

    >>> from vidoubt.boxes.own import OwnObserver
    >>> from vidoubt.camera.sensor import Sensor
    >>> class Corner:
    ...     classes = ["person"]
    ...     def __call__(self, image):
    ...         return [[0, 0, 4, 4]], [[0.9]]
    >>> steps = run_loop(
    ...     [{"thermal": np.zeros((8, 8, 3), np.uint8)}] * 2,
    ...     sensor=Sensor(modalities=["thermal"], spatial=2),
    ...     observer=OwnObserver(Corner()),
    ...     policy=lambda detections: detections.scores > 0.5,
    ...     predictor=RegionPredictor(margin=0),
    ... )
    >>> [step.capture.bits for step in steps]
    [128, 224]
    """

    regions, temporal_predictor = NO_REGIONS, deepcopy(predictor)
    for frame in frames:
        capture = _capture(sensor, frame, regions)
        sight = observer(capture.picture)
        if budget:
            worth = _ask(policy, sight.sampled, np.float64)
            kept = budget.choose(sensor, capture, sight.sampled.boxes, worth)
            regions = budget.top_up(_predict(predictor, capture, sight.sampled[kept]))
        else:
            kept = _ask(policy, sight.sampled, np.bool_)
            regions = _predict(predictor, capture, sight.sampled[kept])
        if isinstance(sight, ActionObservation) and sight.temporal is not None:
            if budget:
                raise InputError("policy.mbps needs one set of regions, and dropout=apart has two.")
            moving = sight.temporal[_ask(policy, sight.temporal, np.bool_)]
            regions = regions._replace(live=_predict(temporal_predictor, capture, moving).boxes)
        yield Step(capture, sight, kept)


def _predict(predictor: RegionPredictor, capture: Capture, kept: Detections) -> Regions:
    return predictor.update(kept.boxes, capture.modalities_under(kept.boxes))


def _capture(sensor: SensorLike, frame: CameraFrame, regions: Regions) -> Capture:
    """Call the sensor and check its answer. Images go both ways as copies: it may change them."""
    capture: Any = sensor.capture({name: np.array(each) for name, each in frame.items()}, regions)
    name, shape = type(sensor).__name__, next(iter(frame.values())).shape
    if not (isinstance(capture, Capture) and isinstance(capture.regions, Regions)):
        raise InputError(f"{name}.capture must return Capture(picture, bits, regions).")
    image = np.array(to_numpy(capture.picture), order="C")
    if (image.dtype, image.shape) != (np.uint8, shape):
        raise InputError(
            f"{name}.capture must return a uint8 picture of the frame's shape, {shape}, not "
            f"{image.dtype} of {image.shape}."
        )
    if not np.isscalar(capture.bits) or not 0 <= capture.bits < np.inf:
        raise InputError(f"{name}.capture must count its bits in a number, not {capture.bits}.")
    return capture._replace(picture=image, bits=math.ceil(capture.bits))


def _ask(policy: PolicyLike, detections: Detections, dtype: type[np.generic]) -> np.ndarray:
    """Call the policy, and check that it gives a value of `dtype` for each detection."""
    copied = detections[np.arange(len(detections))]  # Or an edit would reach the host's scores.
    answer = to_numpy(policy(copied))
    # Row numbers or scores, read as booleans, would keep the wrong detections without a word.
    if answer.shape != (len(detections),) or (answer.size and not np.can_cast(answer.dtype, dtype)):
        name = getattr(policy, "__qualname__", type(policy).__name__)
        raise InputError(
            f"{name} must return one {np.dtype(dtype)} for each of the {len(detections)} "
            f"detections, not {answer.dtype} of shape {answer.shape}."
        )
    return answer.astype(dtype)
