"""A pinhole camera and its mounts: project objects to outlines, and paint these as pixels."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Size
from vidoubt.data.scenes.shapes import STRIDE_M
from vidoubt.data.scenes.street import SIGHT_M
from vidoubt.data.scenes.things import Drive, Pose, Thing, Wobble

HEIGHT_M = 1.5
NEAR_M = 0.8
RISE_M = 20.0
FOCAL_WIDTHS = 0.8
HORIZON_WIDTHS = 0.03  # Below the centre of the image.


class Viewpoint(NamedTuple):
    """The camera at one moment: pitch in radians, nose up; focal length in image widths."""

    pose: Pose
    pitch: float
    focal: float


class Outlines(NamedTuple):
    """The convex parts that lie before the camera, in the order of their things."""

    points: Annotated[NDArray[np.float64], "xy part point"]
    """Right and down from the centre, in image widths, and so the same at every size."""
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


LONG_FOCAL_WIDTHS = 1.4  # A long lens, so that people are more than a few pixels wide.
AIM_RAD = (0.08, 0.22)
SWAY_RAD, SWAY_PERIOD_S = 0.03, 7.0
BUMP_SHARE = 0.15

STAND_X_M, STAND_AIM_RAD, STAND_PITCH_RAD = -1.8, 0.2, -0.1
# The most that a handheld camera strays at full motion.
OFF_CENTRE_RAD, PAN_RAD, TILT_RAD, ZOOM_STOPS, SHAKE_RAD = 0.06, 0.17, 0.05, 0.35, 0.02
SWEEP_PERIOD_S, SHAKE_PERIOD_S = 2.5, 0.35
SHUTTER_S = 1 / 40


class Gimbal:
    """Looks towards one pavement, and takes out the car's swerves and most of its bumps."""

    def __init__(self, rng: np.random.Generator, drive: Drive) -> None:
        self.aim = float(rng.choice([-1, 1]) * rng.uniform(*AIM_RAD))
        self._sway = Wobble(rng, period=SWAY_PERIOD_S)
        self._drive = drive

    def view(self, time_s: float) -> Viewpoint:
        heading = self.aim + SWAY_RAD * self._sway(time_s)
        pose = self._drive.pose(time_s)._replace(heading=heading)
        return Viewpoint(pose, BUMP_SHARE * self._drive.pitch(time_s), LONG_FOCAL_WIDTHS)


class Handheld:
    """Stays in one place. It pans, tilts, zooms and shakes in proportion to `motion`."""

    def __init__(self, rng: np.random.Generator, *, z: float, motion: float) -> None:
        self.rest = Pose(STAND_X_M, z, rng.uniform(-STAND_AIM_RAD, STAND_AIM_RAD))
        self._off_centre = rng.uniform(-OFF_CENTRE_RAD, OFF_CENTRE_RAD)
        self._sweeps = [Wobble(rng, period=SWEEP_PERIOD_S) for _ in range(3)]
        self._shakes = [Wobble(rng, period=SHAKE_PERIOD_S) for _ in range(2)]
        self._motion = motion

    def view(self, time_s: float) -> Viewpoint:
        pan, tilt, zoom = (sweep(time_s) for sweep in self._sweeps)
        sideways, upwards = (SHAKE_RAD * shake(time_s) for shake in self._shakes)
        heading = self.rest.heading + self._motion * (self._off_centre + PAN_RAD * pan + sideways)
        pitch = STAND_PITCH_RAD + self._motion * (TILT_RAD * tilt + upwards)
        focal = LONG_FOCAL_WIDTHS * 2 ** (self._motion * ZOOM_STOPS * zoom)
        return Viewpoint(self.rest._replace(heading=heading), pitch, focal)

    def smear(self, time_s: float) -> tuple[float, float]:
        """Picture widths right and down that the view's centre moves during one exposure."""
        opens, closes = self.view(time_s - SHUTTER_S / 2), self.view(time_s + SHUTTER_S / 2)
        right, down = opens.pose.heading - closes.pose.heading, closes.pitch - opens.pitch
        return opens.focal * right, opens.focal * down


NOBODY = -1
SUBPIXEL_BITS = 4
# OpenCV fattens a polygon by half a pixel all round. A finer canvas keeps thin things thin.
MIN_CANVAS_COLS = 512


def paint(outlines: Outlines, size: Size) -> Annotated[NDArray[np.int32], "row col"]:
    """The owner of the last outline that covers each pixel's centre, or NOBODY."""
    zoom = math.ceil(MIN_CANVAS_COLS / size[1]) | 1  # Odd, so that one sample lies at the centre.
    rows, cols = size[0] * zoom, size[1] * zoom
    half_canvas = np.array([cols - 1, rows - 1])[:, None, None] / 2
    points = outlines.points * cols
    off_canvas = ((points > half_canvas).all(2) | (points < -half_canvas).all(2)).any(0)
    fixed_point = np.rint((points + half_canvas)[:, ~off_canvas] * 2**SUBPIXEL_BITS)
    parts = np.moveaxis(fixed_point, 0, -1).astype(np.int32, order="C")

    canvas = np.full((rows, cols), NOBODY, np.int32)
    for part, owner in zip(parts, outlines.owners[~off_canvas].tolist(), strict=True):
        cv2.fillConvexPoly(canvas, cv2.convexHull(part), owner, cv2.LINE_8, SUBPIXEL_BITS)
    return canvas[zoom // 2 :: zoom, zoom // 2 :: zoom]
