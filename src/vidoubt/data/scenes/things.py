"""What the world is made of. Lengths are in metres: x to the right, y up, z along the street."""

from enum import IntEnum
from typing import NamedTuple

from vidoubt.data.scenes.materials import Material
from vidoubt.data.scenes.motion import Pose
from vidoubt.data.scenes.shapes import Shape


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
