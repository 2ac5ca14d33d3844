"""Windows as the models take them, made a block of rows at a time to spare memory and caches."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.errors import InputError
from vidoubt.meta.history import Table, Windows
from vidoubt.meta.model import Values

Columns = Annotated[NDArray[np.float32], "feature row"]

# A rare class's probability hardly varies in training and then lies far out in another video.
_MOST_DEVIATIONS = 6


class Standardiser(NamedTuple):
    """Scales a feature alike at every lag, so that its changes over time keep their meaning."""

    mean: Values
    scale: Values

    @classmethod
    def of(cls, train: Windows) -> Standardiser:
        mean = train.mean(axis=(0, 1), dtype=np.float64)
        if not np.isfinite(mean).all():
            raise InputError(f"Feature {np.argmin(np.isfinite(mean))} holds NaN or infinity.")
        centred = (train[rows] - mean for rows in blocks(len(train)))
        squares = sum(np.einsum("rlf,rlf->f", each, each) for each in centred)
        deviation = np.sqrt(squares / train[..., 0].size).astype(np.float32)
        return cls(mean.astype(np.float32), np.where(deviation > 0, deviation, np.inf))

    def __call__(self, windows: Windows) -> Windows:
        scaled = np.subtract(windows, self.mean, dtype=np.float32, order="C")
        scaled /= self.scale
        return scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=scaled)


def blocks(count: int, size: int = 256) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def flat(windows: Windows) -> Table:
    return windows.reshape(len(windows), -1)


def columns(windows: Windows, scale: Standardiser | None = None) -> Columns:
    """A line for each feature at each lag."""
    result = np.empty((windows[0].size, len(windows)), np.float32)
    for rows in blocks(len(windows)):
        result[:, rows] = flat(scale(windows[rows]) if scale else windows[rows]).T
    return result
