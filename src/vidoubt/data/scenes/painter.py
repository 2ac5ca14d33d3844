"""From outlines to pixels."""

import math
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Size
from vidoubt.data.scenes.camera import Outlines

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
