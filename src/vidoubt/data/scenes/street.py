"""The endless street: seeded blocks, laid out as the car nears them and then forgotten."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from vidoubt.data.scenes import shapes
from vidoubt.data.scenes.shapes import Shape
from vidoubt.data.scenes.things import GROUND, NO_ID, Drive, Kind, Pose, Route, Thing

BLOCK_M = 45.0
SIDE_STREET_M = 8.0
LEFT, RIGHT = -1, 1

# The cross-section, as x. The filming car drives near 0.
KERB_M = {LEFT: -6.2, RIGHT: 4.4}
FRONTAGE_M = {LEFT: -9.2, RIGHT: 7.6}
ONCOMING_M, OVERTAKING_M, CYCLING_M, PARKING_M = -4.9, -2.7, 1.9, 3.4

TRAFFIC_M_PER_S = 5.0
OVERTAKING_M_PER_S = 9.5


class Actor(NamedTuple):
    kind: Kind
    shape: Shape
    route: Route


class Block:
    """Lays out the street from `start`: lots on both sides, then sometimes a side street."""

    def __init__(self, rng: np.random.Generator, *, start: float, drive: Drive) -> None:
        self._rng, self._drive, self._start = rng, drive, start
        self._has_side_street = rng.random() < 0.6
        self._end = start + BLOCK_M - SIDE_STREET_M * self._has_side_street

    def actors(self) -> Iterator[Actor]:
        for side in (LEFT, RIGHT):
            yield from self._lots(side)
            yield from self._furniture(side)
            for z in self._spots(gap=(3, 12)):
                yield Actor(Kind.PEDESTRIAN, shapes.pedestrian(self._rng), self._walk(side, z))
        yield from self._traffic()
        if self._has_side_street:
            yield from self._side_street()

    def _spots(self, *, gap: tuple[float, float]) -> Iterator[float]:
        """Places along the block, a random gap apart."""
        z = self._start + self._rng.uniform(gap[0] / 2, gap[1] / 2)
        while z < self._end - min(gap[0] / 2, 3.0):
            yield z
            z += self._rng.uniform(*gap)

    def _lots(self, side: int) -> Iterator[Actor]:
        rng, x = self._rng, FRONTAGE_M[side]
        edges = [self._start, *self._spots(gap=(7, 15)), self._end]
        for z, length in zip(edges, np.diff(edges).tolist(), strict=False):
            if rng.random() < 0.65:
                alley = rng.choice([0.0, 0.3 * length])
                front = shapes.building(rng, side=side, length=length - alley)
                yield Actor(Kind.BUILDING, front, Route(x, z))
            else:
                garden = Route(x + side * rng.uniform(1.5, 4), z + length / 2)
                yield Actor(Kind.FENCE, shapes.fence(rng, length=length), Route(x, z))
                yield Actor(Kind.TREE, shapes.tree(rng), garden)

    def _furniture(self, side: int) -> Iterator[Actor]:
        rng = self._rng
        for z in self._spots(gap=(2.5, 7)):
            spot = Route(KERB_M[side] + side * rng.uniform(0.2, 0.6), z)
            match rng.choice(["tree", "lamp", "sign", "bollard"], p=[0.13, 0.3, 0.37, 0.2]):
                case "tree":
                    yield Actor(Kind.TREE, shapes.tree(rng), spot)
                case "lamp":
                    yield Actor(Kind.POLE, shapes.lamp(side=side), spot)
                case "sign":
                    height = rng.uniform(2.0, 3.2)
                    yield Actor(Kind.POLE, shapes.rigid(shapes.post(0.12, (0, height))), spot)
                    yield Actor(Kind.SIGN, shapes.sign(rng, height=height), spot)
                case "bollard":
                    yield Actor(Kind.POLE, shapes.rigid(shapes.post(0.2, (0, 1))), spot)

    def _walk(self, side: int, z: float) -> Route:
        """Strolls, stops and turns back; then stays, goes indoors or crosses the road."""
        rng = self._rng
        x = KERB_M[side] + side * rng.uniform(0.9, 2.5)
        speed = rng.uniform(1.0, 1.8)
        ending = rng.choice(["stay", "indoors", "cross"], p=[0.3, 0.45, 0.25])
        # Those who cross set out early enough to be clear of the car.
        head_start_s = rng.uniform(17, 20) if ending == "cross" else rng.uniform(9, 14)
        route = Route(x, z, start_s=self._drive.arrival_s(z) - head_start_s)
        for _ in range(5 if ending == "stay" else 2):
            z += rng.choice([-1, 1]) * speed * rng.uniform(1.5, 4)
            route.go(x, z, speed=speed).wait(rng.uniform(0, 1.2))
        if ending == "indoors":
            route.go(FRONTAGE_M[side] + side * 4, z, speed=speed)
        elif ending == "cross":
            far_x = KERB_M[-side] - side
            route.go(far_x, z + 2, speed=1.3 * speed).go(far_x, z + 12, speed=speed)
        return route

    def _traffic(self) -> Iterator[Actor]:
        rng = self._rng
        for z in self._spots(gap=(5, 24)):
            yield Actor(Kind.CAR, shapes.car(rng), Route(PARKING_M, z))
        for lane, speed, gap in (
            (ONCOMING_M, -TRAFFIC_M_PER_S, (5, 35)),
            (OVERTAKING_M, OVERTAKING_M_PER_S, (10, 160)),
        ):
            for z in self._spots(gap=gap):
                route = Route.through(lane, z, time_s=self._drive.arrival_s(z), velocity=(0, speed))
                yield Actor(Kind.CAR, shapes.car(rng), route)
        for z in self._spots(gap=(20, 100)):
            route = Route(CYCLING_M, z, start_s=self._drive.arrival_s(z) - rng.uniform(5, 9))
            for ahead in (10, 25, 40):
                x = CYCLING_M + rng.uniform(-0.3, 0.2)
                route.go(x, z + ahead, speed=rng.uniform(1.8, 3.6))
            yield Actor(Kind.CYCLIST, shapes.cyclist(), route)

    def _side_street(self) -> Iterator[Actor]:
        rng = self._rng
        tarmac = shapes.rigid(shapes.box((-80, 80), (0, 0), (0, SIDE_STREET_M)))
        yield Actor(Kind.ROAD, tarmac, Route(0, self._end))
        for side in (LEFT, RIGHT):
            z = self._end + SIDE_STREET_M * (0.5 - side / 4)
            time_s = self._drive.arrival_s(z) - rng.uniform(3, 7)
            route = Route.through(0, z, time_s=time_s, velocity=(side * TRAFFIC_M_PER_S, 0))
            yield Actor(Kind.CAR, shapes.car(rng), route)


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
