"""Jointed people and their actions. A person's looks and place do not depend on the action."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vidoubt.data.scenes.shapes import Material as M
from vidoubt.data.scenes.shapes import Points, box, globe, rigid, rod
from vidoubt.data.scenes.things import Kind, Pose, Thing

SIDES = np.array([-1, 1])
HEIGHT_M = 1.75
THIGH_M, SHIN_M, ANKLE_M, TRUNK_M, UPPER_ARM_M, FOREARM_M = 0.43, 0.41, 0.07, 0.55, 0.29, 0.36
HAIR, SHOES = M.WOOD, M.COLD_RUBBER


class Bone(NamedTuple):
    """Radians from hanging straight down: one angle for both sides, or left and right."""

    forward: ArrayLike = 0.0
    outward: ArrayLike = 0.0


class Posture(NamedTuple):
    thigh: Bone = Bone()
    shin: Bone = Bone()
    upper_arm: Bone = Bone(0.0, 0.1)
    forearm: Bone = Bone(0.25, 0.1)
    lean: float = 0.0
    """Radians of the trunk, forwards."""
    lift: float = 0.0
    """Metres from the ground to the lower foot."""
    advance: float = 0.0
    """Metres that the feet have gone forwards."""


class Build(NamedTuple):
    height: float
    girth: float
    """1 is average."""
    long_sleeves: bool


def body(posture: Posture, build: Build) -> Iterator[tuple[M, Points]]:
    """Convex parts and their materials. The figure faces +z."""
    thighs, shins = THIGH_M * _directions(posture.thigh), SHIN_M * _directions(posture.shin)
    # Built from the feet up, so that they stay on the ground whatever the legs do.
    legs = thighs + shins
    height = posture.lift + ANKLE_M - legs[:, 1].min()
    pelvis = np.array([0, height, posture.advance - legs[:, 2].mean()])
    spine = np.array([0, np.cos(posture.lean), np.sin(posture.lean)])
    neck, across = pelvis + TRUNK_M * spine, np.outer(SIDES, (build.girth, 0, 0))
    head = neck + 0.09 * spine + (0, 0.08, 0.02)
    hips, shoulders = pelvis + 0.09 * across, neck - 0.05 * spine + 0.21 * across
    knees, ankles = hips + thighs, hips + legs
    elbows = shoulders + UPPER_ARM_M * _directions(posture.upper_arm)
    hands = elbows + FOREARM_M * _directions(posture.forearm)

    girth, sleeve = build.girth, M.SHIRT if build.long_sleeves else M.SKIN
    parts = [
        (M.SHIRT, rod(pelvis + 0.06 * spine, neck, 0.19 * girth, 0.13 * girth)),
        (M.SKIN, rod(neck, head, 0.05, 0.05)),
        (M.SKIN, globe(head, 0.115)),
        (HAIR, globe(head + np.array([0, 0.045, -0.045]), 0.11)),
    ]
    for side in range(2):
        parts += [
            (M.TROUSERS, rod(hips[side], knees[side], 0.085 * girth, 0.095 * girth)),
            (M.TROUSERS, rod(knees[side], ankles[side], 0.06 * girth, 0.065 * girth)),
            (SHOES, box((-0.05, 0.05), (-ANKLE_M, 0.02), (-0.06, 0.2)) + ankles[side]),
            (M.SHIRT, rod(shoulders[side], elbows[side], 0.05 * girth, 0.055 * girth)),
            (sleeve, rod(elbows[side], hands[side], 0.04 * girth, 0.04 * girth)),
            (M.SKIN, globe(hands[side], 0.055)),
        ]
    return ((material, part * build.height / HEIGHT_M) for material, part in parts)


def _directions(bone: Bone) -> Points:
    """A unit vector for each side."""
    forward, outward, sides = np.broadcast_arrays(*bone, SIDES)
    across, down = sides * np.sin(outward), np.cos(outward)
    return np.column_stack([across, -down * np.cos(forward), down * np.sin(forward)])


class Manner(NamedTuple):
    """How one person does whatever they do."""

    tempo: float
    """Strides or jumps a second."""
    phase: float
    """In [0, 1)."""
    vigour: float
    """Scales the joints' travel; 1 is average."""
    hand: int
    """-1 for left, 1 for right."""

    def angle(self, time_s: float) -> float:
        return math.tau * (self.tempo * time_s + self.phase)


Action = Callable[[float, Manner], Posture]


def _walk(time_s: float, manner: Manner) -> Posture:
    angle, reach = manner.angle(time_s), 0.33 * manner.vigour
    swing = reach * SIDES * math.sin(angle)
    # A knee folds while its leg swings through, and is straight while it bears the weight.
    fold = np.maximum(SIDES * math.cos(angle + 0.4), 0) ** 2
    stride_m = 4 * (THIGH_M + SHIN_M) * math.sin(reach)
    return Posture(
        thigh=Bone(swing + 0.3 * fold),
        shin=Bone(swing - 0.6 * fold),
        upper_arm=Bone(-swing, 0.1),
        forearm=Bone(0.35 - 1.3 * swing, 0.1),
        lean=0.05,
        advance=stride_m * manner.tempo * time_s,
    )


def _crouch(time_s: float, manner: Manner) -> Posture:
    done = 0.5 + 0.75 * manner.tempo * time_s + 0.3 * (manner.phase - 0.5)
    depth = manner.vigour * math.sin(math.pi / 2 * min(max(done, 0), 1)) ** 2
    # The trunk and arms go forwards to keep the weight over the feet.
    return Posture(
        thigh=Bone(1.5 * depth, 0.2 * depth),
        shin=Bone(-0.65 * depth),
        upper_arm=Bone(0.8 * depth, 0.1),
        forearm=Bone(0.25 + 1.2 * depth, 0.1),
        lean=0.6 * depth,
    )


def _wave(time_s: float, manner: Manner) -> Posture:
    raised, angle = manner.hand == SIDES, 2 * manner.angle(time_s)
    # The hand goes round an oval, so it moves when seen from the side too.
    nod, sway = 0.35 * manner.vigour * math.cos(angle), 0.55 * manner.vigour * math.sin(angle)
    return Posture(
        upper_arm=Bone(np.where(raised, 2.2, 0.0), np.where(raised, 0.8, 0.1)),
        forearm=Bone(np.where(raised, 2.8 + nod, 0.25), np.where(raised, 0.2 + sway, 0.1)),
    )


def _star_jump(time_s: float, manner: Manner) -> Posture:
    angle = manner.angle(time_s)
    spread = manner.vigour * (1 - math.cos(angle)) / 2
    # The feet land when they are together and when they are widest apart.
    leg = Bone(0.0, 0.05 + 0.35 * spread)
    return Posture(
        thigh=leg,
        shin=leg,
        upper_arm=Bone(0.0, 0.3 + 2.1 * spread),
        forearm=Bone(0.0, 0.35 + 2.5 * spread),
        lift=0.12 * abs(math.sin(angle)),
    )


def _rewound(action: Action) -> Action:
    """The same postures in the opposite order, so that no single frame tells the two apart."""
    return lambda time_s, manner: action(-time_s, manner)


ACTIONS: dict[str, Action] = {
    "walk_forwards": _walk,
    "walk_backwards": _rewound(_walk),
    "crouch_down": _crouch,
    "stand_up": _rewound(_crouch),
    "wave": _wave,
    "star_jump": _star_jump,
}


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
