"""Who acts in a clip, and where. Nothing here is drawn with knowledge of the action."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vidoubt.data.scenes.actions import Action, Manner
from vidoubt.data.scenes.figure import Build, body
from vidoubt.data.scenes.motion import Pose
from vidoubt.data.scenes.shapes import rigid
from vidoubt.data.scenes.things import Kind, Thing

DISTANCE_M = (5.5, 9.0)
ALONE_RAD, APART_RAD = (-0.1, 0.1), (0.1, 0.17)
# From profile towards the camera: a stride and a sideways arm both show.
TURN_RAD = (0.3, 0.95)


class Performer(NamedTuple):
    id: int
    pose: Pose
    build: Build
    manner: Manner

    def parts(self, action: Action, time_s: float) -> Iterator[Thing]:
        """A thing for each body part, so that limbs hide one another. All bear one id."""
        for material, part in body(action(time_s, self.manner), self.build):
            yield Thing(self.id, Kind.PEDESTRIAN, rigid(part), self.pose, material)


def cast(rng: np.random.Generator, *, camera: Pose) -> list[Performer]:
    """One person near the middle of the view, or one on each side of it."""
    alone = rng.random() < 0.5
    bearings = [rng.uniform(*ALONE_RAD)] if alone else (-1, 1) * rng.uniform(*APART_RAD, 2)
    # The ids lie between the skyline's and the first block's.
    return [_performer(rng, id_, camera, bearing) for id_, bearing in enumerate(bearings, 100)]


def _performer(rng: np.random.Generator, id_: int, camera: Pose, bearing: float) -> Performer:
    sight, distance = camera.heading + bearing, rng.uniform(*DISTANCE_M)
    facing = sight + rng.choice([-1, 1]) * (math.pi / 2 + rng.uniform(*TURN_RAD))
    x, z = camera.x + distance * math.sin(sight), camera.z + distance * math.cos(sight)
    build = Build(rng.uniform(1.55, 1.9), rng.uniform(0.85, 1.25), rng.random() < 0.5)
    manner = Manner(
        rng.uniform(0.7, 1.0), rng.random(), rng.uniform(0.85, 1.1), int(rng.choice([-1, 1]))
    )
    return Performer(id_, Pose(x, z, facing), build, manner)
