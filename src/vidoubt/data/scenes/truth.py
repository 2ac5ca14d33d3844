"""Boxes around the people and cars of one frame."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vidoubt.arrays import SegmentIds
from vidoubt.data.scenes.camera import Outlines
from vidoubt.data.scenes.painter import paint
from vidoubt.data.scenes.things import Kind, Thing

BOX_CLASSES = ("person", "car")
LABELS = {Kind.PEDESTRIAN: 0, Kind.CYCLIST: 0, Kind.CAR: 1}

# Below either of these an object is ignored.
MIN_VISIBLE_SHARE = 0.5
MIN_LONG_SIDE = 10


class Box(NamedTuple):
    track: int
    label: int
    x1: float
    y1: float
    x2: float
    y2: float
    ignored: bool


def boxes(things: Sequence[Thing], outlines: Outlines, owners: SegmentIds) -> Iterator[Box]:
    """A box for each object that shows a pixel. As in MOT, it takes in the hidden parts too."""
    rows, cols = owners.shape
    shown = np.bincount(owners[owners >= 0], minlength=len(things))
    for index, thing in enumerate(things):
        if thing.kind not in LABELS or not shown[index]:
            continue
        own = outlines.owners == index
        alone = Outlines(outlines.points[:, own], outlines.owners[own])
        silhouette = paint(alone, (rows, cols)) == index
        x, y, width, height = cv2.boundingRect(silhouette.view(np.uint8))
        visible = shown[index] / np.count_nonzero(silhouette) * _share_in_frame(alone, rows / cols)
        ignored = bool(max(width, height) < MIN_LONG_SIDE or visible < MIN_VISIBLE_SHARE)
        yield Box(thing.id, LABELS[thing.kind], x, y, x + width, y + height, ignored)


def _share_in_frame(outlines: Outlines, aspect: float) -> float:
    points, half_frame = outlines.points.reshape(2, -1), np.array([[0.5], [aspect / 2]])
    framed = points.clip(-half_frame, half_frame)
    return np.prod(np.ptp(framed, axis=1) / np.ptp(points, axis=1))
