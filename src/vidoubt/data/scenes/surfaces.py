"""The point that each pixel shows, found by casting its ray at the box around its thing."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import SegmentIds
from vidoubt.data.scenes.camera import HEIGHT_M, Viewpoint, rays, risen, turned
from vidoubt.data.scenes.street import SKYLINE_M
from vidoubt.data.scenes.things import GROUND, Thing

Field = Annotated[NDArray[np.float32], "row col"]

GROUND_REPEAT_M = 256.0  # Single precision cannot follow an endless street.


class Spots(NamedTuple):
    """Points in the frame of their thing's shape, or of the street for the ground."""

    across: Field
    up: Field
    along: Field
    on_flank: Annotated[NDArray[np.bool_], "row col"]
    """On the left or right face, not the front or back."""
    top: Field
    """The thing's height."""


class Surfaces(NamedTuple):
    """All the geometry of one frame. Both sensors read it, which is what registers them."""

    view: Viewpoint
    things: Sequence[Thing]
    owners: SegmentIds
    spots: Spots
    x: Field
    ahead: Field
    """Metres along the street from the camera."""


def locate(things: Sequence[Thing], owners: SegmentIds, view: Viewpoint) -> Surfaces:
    boxes = np.take(_boxes(things, view), owners, axis=1)
    eye_across, eye_along, gap_across, gap_along, reach, cos, sin, rise, top = boxes
    right, climb = rays(view, (owners.shape[0], owners.shape[1]))
    ray_x, ray_z = np.array(turned(right, np.ones_like(right), view.pose.heading), np.float32)
    ray_across, ray_along = ray_x * cos - ray_z * sin, ray_z * cos + ray_x * sin

    # A ray is inside a box once it has passed the near side on each axis. Those that graze an
    # edge may never be, and stop at the box's far corner.
    with np.errstate(divide="ignore", invalid="ignore"):
        to_flank, to_end = gap_across / ray_across, gap_along / ray_along
    to_ground = HEIGHT_M / np.maximum(-climb, HEIGHT_M / SKYLINE_M)
    depth = np.where(top > 0, np.fmin(np.fmax(to_flank, to_end), reach), to_ground)

    spots = Spots(
        across=eye_across + depth * ray_across,
        up=(HEIGHT_M + depth * climb) / rise,
        along=eye_along + depth * ray_along,
        on_flank=to_flank > to_end,
        top=top,
    )
    return Surfaces(view, things, owners, spots, view.pose.x + depth * ray_x, depth * ray_z)


def _boxes(things: Sequence[Thing], view: Viewpoint) -> Annotated[NDArray[np.float32], "_ thing"]:
    """How each thing's box lies to the camera, and a last, empty box for the sky."""
    points = np.concatenate([thing.shape.parts for thing in things])
    starts = np.cumsum([0, *(len(thing.shape.parts) for thing in things[:-1])]) * points.shape[1]
    low, high = (end.reduceat(points.reshape(-1, 3), starts).T for end in (np.minimum, np.maximum))
    x, z, heading, _ = np.array([thing.pose for thing in things]).T

    eye = np.array(turned(view.pose.x - x, view.pose.z - z, -heading))
    is_ground = [thing.kind in GROUND for thing in things]
    eye[:, is_ground] = [[view.pose.x], [view.pose.z % GROUND_REPEAT_M]]
    gap = eye.clip(low[::2], high[::2]) - eye
    reach = np.hypot(*np.maximum(eye - low[::2], high[::2] - eye))
    boxes = [*eye, *gap, reach, np.cos(heading), np.sin(heading), risen(z - view.pose.z), high[1]]
    return np.column_stack([boxes, (0, 0, 0, 0, 0, 1, 0, 1, 0)]).astype(np.float32)
