"""A drive through a generated street, as label maps."""

from collections.abc import Sequence

import numpy as np

from vidoubt.arrays import Labels, SegmentIds, Size
from vidoubt.data.records import check_side
from vidoubt.data.scenes.camera import (
    paint,
    project,
)
from vidoubt.data.scenes.street import Street
from vidoubt.data.scenes.things import NO_ID, Kind, Thing
from vidoubt.errors import InputError

FRAMES_PER_S = 10


class StreetScene:
    """An endless drive, at 10 frames a second, labelled with CamVid's eleven classes.

    A frame depends only on the seed, the size and its number, so frames may be read in any order
    and from any thread. A seed shows one world at every size: the columns always span the same
    angle, and pixels are square.

    Args:
        seed: Anything that seeds NumPy's generator.
        size: Rows and columns, which is the shape of each frame.

    >>> scene = StreetScene(seed=0, size=(48, 96))
    >>> scene.labels(1000).shape, scene.instances(1000).shape
    ((48, 96), (48, 96))
    """

    def __init__(self, *, seed: int | Sequence[int], size: Size) -> None:
        check_size(size)
        self.size = size
        self._street = Street(np.random.default_rng(seed))

    def labels(self, frame: int) -> Labels:
        """Each pixel's index in CLASSES."""
        things, owners = self._view(frame)
        return np.array([*(thing.kind for thing in things), Kind.SKY], np.uint8)[owners]

    def instances(self, frame: int) -> SegmentIds:
        """Each pixel's object, by an id that holds for the whole video; -1 for sky and ground."""
        things, owners = self._view(frame)
        return np.array([*(thing.id for thing in things), NO_ID], np.int32)[owners]

    def _view(self, frame: int) -> tuple[list[Thing], SegmentIds]:
        """The things in sight, and which each pixel shows. The sky is -1: a table's last entry."""
        check_frame(frame)
        time_s, drive = frame / FRAMES_PER_S, self._street.drive
        things = self._street.things(time_s)
        outlines = project(things, car=drive.pose(time_s), pitch=drive.pitch(time_s))
        return things, paint(outlines, self.size)


def check_size(size: Sequence[int]) -> None:
    if len(size) != 2 or min(size) < 1:
        raise InputError(f"A scene's size must be positive rows and columns, not {size}.")
    check_side(size, "A scene's size")


def check_frame(frame: int) -> None:
    if frame < 0:
        raise InputError(f"A scene's frames count from 0, so there is no frame {frame}.")
