"""From stored frames to 8-bit pictures of one size."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from vidoubt.arrays import Picture, Size
from vidoubt.data.footage.frames import open_frames
from vidoubt.data.footage.records import Stored
from vidoubt.data.labels import check_size
from vidoubt.errors import InputError

_LEAST_SPREAD = 64  # counts; stretching an empty scene further would only show its noise


class PictureReader:
    """One camera's video."""

    def __init__(self, path: Path, modality: str) -> None:
        self.frames = open_frames(path)
        self._modality = modality

    @cached_property
    def _first(self) -> tuple[Size, np.ndarray | None]:
        """Its size, and the curve that it sets if it has 16 bits."""
        first = self.frames.read(self.frames.numbers[0])
        return first.shape[:2], _levels(first) if first.ndim == 2 else None

    @property
    def size(self) -> Size:
        """Upright, which the header's need not be."""
        return self._first[0]

    def read(self, number: int, size: Size) -> Picture:
        _, levels = self._first
        stored = self.frames.read(number)
        source = f"frame {number} of {self.frames.path}"
        check_size(stored.shape[:2], source, self.size, "its first frame")
        if (stored.ndim == 2) != (levels is not None):
            raise InputError(f"Bit depths differ: {source} is unlike its first frame.")
        picture: np.ndarray = stored
        if levels is not None:
            picture = levels.take(stored, mode="clip")
        elif self._modality == "thermal":
            picture = cv2.cvtColor(stored, cv2.COLOR_RGB2GRAY)
        if size != self.size:
            picture = cv2.resize(picture, size[::-1], interpolation=cv2.INTER_AREA)
        if picture.ndim == 2:
            picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
        return picture


def _levels(first: Stored) -> np.ndarray:
    """The grey for each 16-bit count. The curve flattens beyond the first frame's range, so that
    hotter things, which come later, are brighter still and never reach white."""
    counts = np.arange(2**16)
    low, high = np.percentile(first, [0.1, 99.9])  # Dead pixels do not set the range.
    if first.min() == first.max():  # A blank frame says nothing about the range.
        low, high = counts[0], counts[-1]
    away = (counts - (low + high) / 2) / max((high - low) / 2, _LEAST_SPREAD)
    return (128 + 127 * away / np.hypot(1, away)).astype(np.uint8)
