"""A jointed person: from the angles of a posture to clothed body parts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vidoubt.data.scenes.materials import Material as M
from vidoubt.data.scenes.shapes import Points, box, globe, rod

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
