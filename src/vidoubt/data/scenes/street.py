"""The endless street: seeded blocks, laid out as the car nears them and then forgotten."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from vidoubt.data.scenes import shapes
from vidoubt.data.scenes.blocks import BLOCK_M, FRONTAGE_M, KERB_M, LEFT, RIGHT, Actor, Block
from vidoubt.data.scenes.motion import Drive, Pose
from vidoubt.data.scenes.things import GROUND, NO_ID, Kind, Thing

SIGHT_M = 75.0
LONGEST_THING_M = 16.0
STRAY_BEHIND_M = 20.0  # Pedestrians wander back out of their own block.
STRAY_AHEAD_M = 100.0  # A car that overtook stays in sight long after its block is passed.
SKYLINE_M = 150.0
# Metres of depth per metre off centre: of a car and a thing beside it, the inner one is in front.
SIDEWAYS_DEPTH = 1.5
IDS_PER_BLOCK = 256
BLOCKS_BEFORE_IDS_REPEAT = 2**31 // IDS_PER_BLOCK - 1


class Street:
    """One world, and the drive through it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.drive = Drive(rng)
        self._seed = int(rng.integers(2**63))
        self._backdrop = list(_backdrop(rng))

    def things(self, time_s: float) -> list[Thing]:
        """Everything in sight of the car, in an order where each may hide those before it."""
        car_z = self.drive.distance(time_s)
        first = int((car_z - STRAY_AHEAD_M) // BLOCK_M)
        last = int((car_z + SIGHT_M + STRAY_BEHIND_M) // BLOCK_M)
        things = []
        for block in range(first, last + 1):
            for thing_id, (kind, shape, route) in _actors(self._seed, self.drive, block):
                pose = route.at(time_s)
                if -LONGEST_THING_M < pose.z - car_z < SIGHT_M:
                    things.append(Thing(thing_id, kind, shape, pose))
        backdrop = [thing._replace(pose=Pose(0, car_z)) for thing in self._backdrop]
        return backdrop + sorted(things, key=_back_to_front)


def _back_to_front(thing: Thing) -> tuple[bool, bool, float]:
    # A long wall has no one depth, but nothing at or behind the frontage can hide the street.
    in_street = FRONTAGE_M[LEFT] < thing.pose.x < FRONTAGE_M[RIGHT]
    depth = thing.pose.z + in_street * SIDEWAYS_DEPTH * abs(thing.pose.x)
    return thing.kind not in GROUND, in_street, -depth


@lru_cache(maxsize=64)
def _actors(seed: int, drive: Drive, block: int) -> list[tuple[int, Actor]]:
    """A block's actors, each with its id. The lowest ids are left to the skyline."""
    serial = block % BLOCKS_BEFORE_IDS_REPEAT + 1
    rng = np.random.default_rng([seed, serial])
    actors = Block(rng, start=block * BLOCK_M, drive=drive).actors()
    return [
        (NO_ID if actor.kind in GROUND else thing_id, actor)
        for thing_id, actor in enumerate(actors, serial * IDS_PER_BLOCK)
    ]


def _backdrop(rng: np.random.Generator) -> Iterator[Thing]:
    """The ground and a distant town, which keep pace with the car and so never come nearer."""
    origin = Pose(0, 0)
    for kind, x in ((Kind.PAVEMENT, (-300, 300)), (Kind.ROAD, (KERB_M[LEFT], KERB_M[RIGHT]))):
        yield Thing(NO_ID, kind, shapes.rigid(shapes.box(x, (0, 0), (-100, SKYLINE_M))), origin)
    for thing_id, left in enumerate(range(-240, 240, 20)):
        tower = shapes.box((left, left + 20), (0, rng.uniform(5, 20)), (SKYLINE_M, SKYLINE_M))
        yield Thing(thing_id, Kind.BUILDING, shapes.rigid(tower), origin)
