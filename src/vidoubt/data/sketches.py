"""A frame in 128 numbers, such that frames which look alike lie near each other."""

from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, Picture
from vidoubt.data.footage.records import Shot
from vidoubt.data.records import Prediction

Frame = Labels | Prediction | Shot

_LENGTH = 128
_THUMBNAIL = (32, 24)
_LEAST_CONTRAST = 1.0
"""In grey levels. A picture with less is blank."""
# Random colours leave every two classes about equally far apart.
_COLOURS = np.random.default_rng(0).normal(size=(UNLABELLED + 1, 4)).astype(np.float32)


class Sketch(NamedTuple):
    vector: NDArray[np.float32]
    """A random projection of a thumbnail, which survives resizing and compression. 0 if blank."""
    checksum: int
    """Equal only for identical frames."""


BLANK = Sketch(np.zeros(_LENGTH, np.float32), 0)
"""Is near no other frame."""


def sketch(frame: Frame) -> Sketch:
    """Of a prediction, the vector shows the truth alone, which no network's noise blurs."""
    if isinstance(frame, Prediction):
        return _sketch(_of_labels(frame.target), [frame.target, frame.probs[:, ::8, ::8]])
    if isinstance(frame, np.ndarray):
        return _sketch(_of_labels(frame), [frame])
    return _sketch(np.stack(list(map(_of_picture, frame.values()))), frame.values())


def _sketch(thumbnail: NDArray[np.float32], parts: Iterable[np.ndarray]) -> Sketch:
    # 32 bits would match by chance among 100,000 frames.
    digest = sha256(b"".join(part.tobytes() for part in parts)).digest()
    checksum = int.from_bytes(digest[:7])
    return Sketch(_projection(thumbnail.size) @ thumbnail.ravel(), checksum)


def _of_labels(labels: Labels) -> NDArray[np.float32]:
    thumbnail = _shrunk(_COLOURS.take(labels, axis=0, mode="clip"))
    return (thumbnail - thumbnail.mean(axis=(0, 1))) * (labels.min() < labels.max())


def _of_picture(picture: Picture) -> NDArray[np.float32]:
    thumbnail = _shrunk(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32))
    if (contrast := thumbnail.std()) < _LEAST_CONTRAST:
        return np.zeros_like(thumbnail)
    return (thumbnail - thumbnail.mean()) / contrast


def _shrunk(image: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.float32)


@cache
def _projection(size: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((_LENGTH, size), np.float32) / size**0.5
