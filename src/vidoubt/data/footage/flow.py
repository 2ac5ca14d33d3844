"""Optical flow as images, in ACT's coding: red is rightwards, green downwards, blue the length."""

from collections import deque
from functools import cached_property
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import RGBImage
from vidoubt.errors import InputError

IMAGES = {"rgb": 1, "flow": 5}
"""How many images make one input of each of ACT's streams."""

STILL = 128
_MIN_SIDE = 16
_LEVELS_A_PIXEL = 16


def flow_image(vectors: Annotated[NDArray[np.float32], "row col xy"]) -> RGBImage:
    x, y = cv2.split(vectors)
    levels = cv2.merge([x, y, cv2.magnitude(x, y)]) * _LEVELS_A_PIXEL + (STILL + 0.5)
    return levels.clip(0, 255).astype(np.uint8)


def scaled_flow(image: RGBImage, scale: Annotated[ArrayLike, "xy"]) -> RGBImage:
    """Scale the vectors in a flow image, as is needed when the image is resized or mirrored."""
    vectors = (image[..., :2] - np.float32(STILL)) / _LEVELS_A_PIXEL
    return flow_image(vectors * np.asarray(scale, np.float32))


class FlowStack:
    """Keeps the latest flow images of one video. Those before its first frame show no motion."""

    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._flows: deque[RGBImage] = deque(maxlen=IMAGES["flow"])

    @cached_property
    def _dis(self) -> cv2.DISOpticalFlow:
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        dis.setFinestScale(1)
        return dis

    def __getstate__(self) -> dict[str, object]:
        """OpenCV's object cannot be pickled. It holds only buffers, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_dis"}

    def update(self, image: RGBImage, stored: RGBImage | None = None) -> RGBImage:
        """The five latest steps of motion, the last one being the step that led to `image`.

        That is `stored`, or else computed backwards from `image`, so it needs no later frame.
        """
        if min(image.shape[:2]) < _MIN_SIDE:
            raise InputError(f"Flow needs frames of at least {_MIN_SIDE} pixels a side.")
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if self._previous is None:
            self._flows.extend([np.full_like(image, STILL)] * IMAGES["flow"])
        elif stored is not None:
            self._flows.append(stored)
        else:
            self._flows.append(flow_image(-self._dis.calc(grey, self._previous, None)))  # type: ignore[call-overload]
        self._previous = grey
        return np.asarray(cv2.merge(list(self._flows)), np.uint8)
