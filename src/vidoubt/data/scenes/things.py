"""The objects in a scene and their motion.

Lengths are in metres: x to the right, y up, z along the street.
"""

import math
from bisect import bisect_right
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from vidoubt.data.scenes.shapes import Material, Shape

CRUISE_M_PER_S = 4.8
MAX_START_M = 1000.0  # So that videos do not all open at the same point of a block.
# How far braking and speeding up take the car from a steady drive. It never reverses.
MAX_LEAD_M, LEAD_PERIOD_S = 6.0, 13.0
WEAVE_M, WEAVE_RAD, WEAVE_PERIOD_M = 0.7, 0.13, 60.0
SWERVE_RAD, SWERVE_PERIOD_M = 0.3, 6.0
BUMP_RAD, BUMP_PERIOD_M = 0.025, 5.0
JOLT_POWER = 7  # An odd power of a wobble is calm for long stretches, then sudden.
FOREVER_S = 120.0  # Far longer than anything stays in view.


class Pose(NamedTuple):
    """A place on the ground. The heading is in radians, from +z towards +x."""

    x: float
    z: float
    heading: float = 0.0
    travelled: float = 0.0


class Route:
    """Straight legs between timed poses, standing still before the first and after the last."""

    def __init__(self, x: float, z: float, *, start_s: float = 0.0) -> None:
        self._times = [start_s]
        self._poses = [Pose(x, z)]

    @classmethod
    def through(cls, x: float, z: float, *, time_s: float, velocity: tuple[float, float]) -> Self:
        """Steady traffic that passes (x, z) at the given time."""
        dx, dz = (FOREVER_S * component for component in velocity)
        route = cls(x - dx, z - dz, start_s=time_s - FOREVER_S)
        return route.go(x + dx, z + dz, speed=math.hypot(*velocity))

    def go(self, x: float, z: float, *, speed: float) -> Self:
        last = self._poses[-1]
        dx, dz = x - last.x, z - last.z
        length = math.hypot(dx, dz)
        self._times.append(self._times[-1] + length / speed)
        self._poses.append(Pose(x, z, math.atan2(dx, dz), last.travelled + length))
        return self

    def wait(self, seconds: float) -> Self:
        self._times.append(self._times[-1] + seconds)
        self._poses.append(self._poses[-1])
        return self

    def at(self, time_s: float) -> Pose:
        leg = bisect_right(self._times, time_s)
        if leg in (0, len(self._times)):
            return self._poses[-1 if leg else 0]
        start, end = self._poses[leg - 1 : leg + 1]
        done = (time_s - self._times[leg - 1]) / (self._times[leg] - self._times[leg - 1])
        return Pose(
            start.x + done * (end.x - start.x),
            start.z + done * (end.z - start.z),
            end.heading,
            start.travelled + done * (end.travelled - start.travelled),
        )


class Wobble:
    """A smooth signal in [-1, 1] that never repeats: a mean of sines with unrelated periods."""

    def __init__(self, rng: np.random.Generator, *, period: float) -> None:
        self._rates = math.tau / (period * rng.uniform(0.9, 1.1, 3) * (0.65, 1.0, 1.7))
        self._phases = rng.uniform(0, math.tau, 3)

    def __call__(self, at: float) -> float:
        return float(np.sin(self._rates * at + self._phases).sum()) / len(self._rates)

    def along(self, places: np.ndarray) -> np.ndarray:
        """The signal at many places at once."""
        return np.sin(self._rates * places[:, None] + self._phases).mean(axis=1)


class Drive:
    """The filming car. Steering and bumps follow distance, so they ease off as it slows."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._start = rng.uniform(0, MAX_START_M)
        self._lead = Wobble(rng, period=LEAD_PERIOD_S)
        self._weave = Wobble(rng, period=WEAVE_PERIOD_M)
        self._swerve = Wobble(rng, period=SWERVE_PERIOD_M)
        self._bump = Wobble(rng, period=BUMP_PERIOD_M)

    def distance(self, time_s: float) -> float:
        return self._start + CRUISE_M_PER_S * time_s + MAX_LEAD_M * self._lead(time_s)

    def arrival_s(self, z: float) -> float:
        """When the car reaches z."""
        times = (z - self._start + np.linspace(-MAX_LEAD_M, MAX_LEAD_M, 5)) / CRUISE_M_PER_S
        return float(np.interp(z, [self.distance(time) for time in times], times))

    def pose(self, time_s: float) -> Pose:
        z = self.distance(time_s)
        # A quarter period ahead, a wobble is near its own slope: the car points where it goes.
        heading = WEAVE_RAD * self._weave(z + WEAVE_PERIOD_M / 4)
        heading += SWERVE_RAD * self._swerve(z) ** JOLT_POWER
        return Pose(WEAVE_M * self._weave(z), z, heading, z)

    def pitch(self, time_s: float) -> float:
        """Radians, nose up."""
        return BUMP_RAD * self._bump(self.distance(time_s)) ** JOLT_POWER


class Kind(IntEnum):
    """CamVid's eleven classes, in its order."""

    SKY = 0
    BUILDING = 1
    POLE = 2
    ROAD = 3
    PAVEMENT = 4
    TREE = 5
    SIGN = 6
    FENCE = 7
    CAR = 8
    PEDESTRIAN = 9
    CYCLIST = 10


CLASSES = tuple(kind.name.lower() for kind in Kind)
GROUND = (Kind.ROAD, Kind.PAVEMENT)
NO_ID = -1


class Thing(NamedTuple):
    """One object at one moment. It keeps its id for the whole video; the ground has none."""

    id: int
    kind: Kind
    shape: Shape
    pose: Pose
    material: Material | None = None
    """Covers all of it, in place of its kind's pattern."""
