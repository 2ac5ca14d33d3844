"""A pinhole camera on the car: from things in the world to points in the picture."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Size
from vidoubt.data.scenes.motion import Pose
from vidoubt.data.scenes.shapes import STRIDE_M
from vidoubt.data.scenes.street import SIGHT_M
from vidoubt.data.scenes.things import Thing

HEIGHT_M = 1.5
NEAR_M = 0.8
RISE_M = 20.0
FOCAL_WIDTHS = 0.8
HORIZON_WIDTHS = 0.03  # Below the centre of the picture.


class Viewpoint(NamedTuple):
    """The camera at one moment: pitch in radians, nose up; focal length in picture widths."""

    pose: Pose
    pitch: float
    focal: float


class Outlines(NamedTuple):
    """The convex parts that lie before the camera, in the order of their things."""

    points: Annotated[NDArray[np.float64], "xy part point"]
    """Right and down from the centre, in picture widths, and so the same at every size."""
    owners: Annotated[NDArray[np.intp], "part"]
    """Indices into the things."""


def project(
    things: Sequence[Thing], *, car: Pose, pitch: float, focal: float = FOCAL_WIDTHS
) -> Outlines:
    owners = np.repeat(np.arange(len(things)), [len(thing.shape.parts) for thing in things])
    x, z, heading, travelled = np.array([thing.pose for thing in things]).T[:, owners, None]
    parts = np.concatenate([thing.shape.parts for thing in things])
    swing = np.concatenate([thing.shape.swing for thing in things])
    stride = np.sin(2 * np.pi * travelled / STRIDE_M)
    across, up, along = np.moveaxis(parts + swing * stride[..., None], -1, 0)

    up = up * risen(z - car.z)
    origin_right, origin_depth = turned(x - car.x, z - car.z, -car.heading)
    right, depth = turned(across, along, heading - car.heading)
    right, depth = right + origin_right, depth + origin_depth

    # Walls and kerbs run along the street, so sliding their points that way clips them exactly.
    behind = np.maximum(NEAR_M - depth, 0)
    right, depth = right - behind * np.tan(car.heading), depth + behind
    points = focal * np.stack([right / depth, (HEIGHT_M - up) / depth + pitch])
    points[1] += HORIZON_WIDTHS
    in_front = (behind == 0).any(axis=1)
    return Outlines(points[:, in_front], owners[in_front])


def rays(view: Viewpoint, size: Size) -> tuple[NDArray, NDArray]:
    """Undoes `project`: metres right for each column, and up for each row, a metre of depth."""
    row, col = ((np.arange(n, dtype=np.float32) - (n - 1) / 2) / size[1] for n in size)
    return col / view.focal, view.pitch - (row[:, None] - HORIZON_WIDTHS) / view.focal


def risen(ahead: NDArray) -> NDArray:
    """Things rise into view as if over a crest, so that none pops up at the limit of sight."""
    return np.minimum((SIGHT_M - ahead) / RISE_M, 1)


def turned(x: NDArray, z: NDArray, angle: NDArray | float) -> tuple[NDArray, NDArray]:
    cos, sin = np.cos(angle), np.sin(angle)
    return x * cos + z * sin, z * cos - x * sin
