"""Optical flow as the input of ACT's second stream."""

from collections import deque

import cv2
import numpy as np

from vidoubt.arrays import RGBImage
from vidoubt.data.footage.flow import STILL, flow_image
from vidoubt.errors import InputError

IMAGES = {"rgb": 1, "flow": 5}
"""How many pictures make one input of each stream."""

_LEAST_SIDE = 16


class FlowStack:
    """Serves one video. Before its first frame, nothing moved."""

    def __init__(self) -> None:
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(1)
        self._previous: np.ndarray | None = None
        self._flows: deque[RGBImage] = deque(maxlen=IMAGES["flow"])

    def update(self, picture: RGBImage, stored: RGBImage | None = None) -> RGBImage:
        """The five latest steps of motion, the last one being the step that led to `picture`.

        That is `stored`, or else computed backwards from `picture`, so it needs no later frame.
        """
        if min(picture.shape[:2]) < _LEAST_SIDE:
            raise InputError(f"Flow needs frames of at least {_LEAST_SIDE} pixels a side.")
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        if self._previous is None:
            self._flows.extend([np.full_like(picture, STILL)] * IMAGES["flow"])
        elif stored is not None:
            self._flows.append(stored)
        else:
            self._flows.append(flow_image(-self._dis.calc(grey, self._previous, None)))  # type: ignore[call-overload]
        self._previous = grey
        return np.asarray(cv2.merge(list(self._flows)), np.uint8)
