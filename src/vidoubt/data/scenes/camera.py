"""A pinhole camera on the car: from things in the world to points in the picture."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.data.scenes.motion import Pose
from vidoubt.data.scenes.shapes import STRIDE_M
from vidoubt.data.scenes.street import SIGHT_M
from vidoubt.data.scenes.things import Thing

HEIGHT_M = 1.5
NEAR_M = 0.8
RISE_M = 20.0
FOCAL_WIDTHS = 0.8
HORIZON_WIDTHS = 0.03  # Below the centre of the picture.


class Outlines(NamedTuple):
    """The convex parts that lie before the camera, in the order of their things."""

    points: Annotated[NDArray[np.float64], "xy part point"]
    """Right and down from the centre, in picture widths, and so the same at every size."""
    owners: Annotated[NDArray[np.intp], "part"]
    """Indices into the things."""


def project(things: Sequence[Thing], *, car: Pose, pitch: float) -> Outlines:
    owners = np.repeat(np.arange(len(things)), [len(thing.shape.parts) for thing in things])
    x, z, heading, travelled = np.array([thing.pose for thing in things]).T[:, owners, None]
    parts = np.concatenate([thing.shape.parts for thing in things])
    swing = np.concatenate([thing.shape.swing for thing in things])
    stride = np.sin(2 * np.pi * travelled / STRIDE_M)
    across, up, along = np.moveaxis(parts + swing * stride[..., None], -1, 0)

    # Things rise into view as if over a crest, so that none pops up at the limit of sight.
    up = up * np.minimum((SIGHT_M - (z - car.z)) / RISE_M, 1)
    origin_right, origin_depth = _turned(x - car.x, z - car.z, -car.heading)
    right, depth = _turned(across, along, heading - car.heading)
    right, depth = right + origin_right, depth + origin_depth

    # Walls and kerbs run along the street, so sliding their points that way clips them exactly.
    behind = np.maximum(NEAR_M - depth, 0)
    right, depth = right - behind * np.tan(car.heading), depth + behind
    points = FOCAL_WIDTHS * np.stack([right / depth, (HEIGHT_M - up) / depth + pitch])
    points[1] += HORIZON_WIDTHS
    in_front = (behind == 0).any(axis=1)
    return Outlines(points[:, in_front], owners[in_front])


def _turned(x: NDArray, z: NDArray, angle: NDArray | float) -> tuple[NDArray, NDArray]:
    cos, sin = np.cos(angle), np.sin(angle)
    return x * cos + z * sin, z * cos - x * sin
