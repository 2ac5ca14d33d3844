"""Flow pictures, as ACT stores them: red is rightwards, green downwards and blue the length."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import Picture, Size
from vidoubt.data.footage.pictures import PictureReader, at_height
from vidoubt.errors import InputError

STILL = 128
_LEVELS_A_PIXEL = 16


def flow_picture(vectors: Annotated[NDArray[np.float32], "row col xy"]) -> Picture:
    x, y = cv2.split(vectors)
    levels = cv2.merge([x, y, cv2.magnitude(x, y)]) * _LEVELS_A_PIXEL + (STILL + 0.5)
    return levels.clip(0, 255).astype(np.uint8)


def scaled_flow(picture: Picture, scale: Annotated[ArrayLike, "xy"]) -> Picture:
    """Resizing or mirroring a flow picture must do the same to the motion in it."""
    vectors = (picture[..., :2] - np.float32(STILL)) / _LEVELS_A_PIXEL
    return flow_picture(vectors * np.asarray(scale, np.float32))


class StoredFlow:
    """A clip's flow pictures, made for frames of `size`. Picture n leads from frame n to n + 1."""

    def __init__(self, path: Path, size: Size, height: int | None) -> None:
        self._path, self._size = path, at_height(size, height)

    def read(self, number: int) -> Picture:
        reader = self._reader
        if number not in reader.frames.numbers:
            raise InputError(f"{self._path} has no flow picture {number}.")
        picture = reader.read(number, self._size)
        scale = np.divide(self._size, reader.size)[::-1]
        return picture if reader.size == self._size else scaled_flow(picture, scale)

    @cached_property
    def _reader(self) -> PictureReader:
        return PictureReader(self._path, "rgb")
