"""Flow pictures, as ACT stores them: red is rightwards, green downwards and blue the length."""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import RGBImage

STILL = 128
_LEVELS_A_PIXEL = 16


def flow_image(vectors: Annotated[NDArray[np.float32], "row col xy"]) -> RGBImage:
    x, y = cv2.split(vectors)
    levels = cv2.merge([x, y, cv2.magnitude(x, y)]) * _LEVELS_A_PIXEL + (STILL + 0.5)
    return levels.clip(0, 255).astype(np.uint8)


def scaled_flow(picture: RGBImage, scale: Annotated[ArrayLike, "xy"]) -> RGBImage:
    """Resizing or mirroring a flow picture must do the same to the motion in it."""
    vectors = (picture[..., :2] - np.float32(STILL)) / _LEVELS_A_PIXEL
    return flow_image(vectors * np.asarray(scale, np.float32))
