"""History windows: a segment's features with those of its track in earlier frames.

This module builds them, and scales and reshapes them as the meta models need.
"""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.errors import InputError

Windows = Annotated[NDArray[np.float32], "row lag feature"]
Table = Annotated[NDArray[np.float32], "row feature"]

# A rare class's probability hardly varies in training and then lies far out in another video.
_MAX_DEVIATIONS = 6
_BLOCK_ROWS = 256


def history_windows(
    rows: pd.DataFrame, tracks: pd.DataFrame | None, features: Sequence[str], history: int
) -> Windows:
    """Gather each row's features, at lag 0, and its track's in each of `history` earlier frames.

    Both tables have the columns `track` and `time`. With a history, a last feature marks the lags
    at which the track was absent, and these repeat the next later known values. Without one,
    `tracks` is not needed.

    >>> tracks = pd.DataFrame({"track": [7], "time": [2], "S": [10]})
    >>> rows = pd.DataFrame({"track": [7], "time": [4], "S": [25]})
    >>> history_windows(rows, tracks, ["S"], history=2).tolist()
    [[[25.0, 0.0], [25.0, 1.0], [10.0, 0.0]]]
    """
    own = rows[list(features)].to_numpy(np.float32)
    if history == 0:
        return stack_windows(own, [])
    assert tracks is not None
    known = pd.MultiIndex.from_frame(tracks[["track", "time"]])
    pooled = tracks[list(features)].to_numpy(np.float32)
    earlier = [
        pd.MultiIndex.from_arrays([rows["track"], rows["time"] - lag])
        for lag in range(1, history + 1)
    ]
    return stack_windows(own, [(pooled, known.get_indexer(each)) for each in earlier])


def stack_windows(own: Table, lags: Sequence[tuple[Table, NDArray[np.intp]]]) -> Windows:
    """Build windows from the rows' `own` features and those of earlier frames.

    Each of `lags` is a table of tracks' features, and each row's index in it, or -1 if absent.
    """
    if not lags:
        return own[:, None]
    windows = np.zeros((len(own), len(lags) + 1, own.shape[1] + 1), dtype=np.float32)
    windows[:, 0, :-1] = own
    for lag, (pooled, found) in enumerate(lags, start=1):
        present = found >= 0
        windows[:, lag] = windows[:, lag - 1]
        windows[present, lag, :-1] = pooled[found[present]]
        windows[:, lag, -1] = ~present
    return windows


class Standardiser(NamedTuple):
    """Standardises features and clips outliers. A constant feature becomes 0.

    A feature is scaled alike at every lag, so that its changes over time keep their meaning.
    """

    mean: NDArray[np.floating]
    scale: NDArray[np.floating]

    @classmethod
    def fit(cls, train: Windows) -> Standardiser:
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
        return scaled.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled)


def flat(windows: Windows) -> Table:
    """Reshape to a table with a column for each feature at each lag."""
    return windows.reshape(len(windows), -1)


def blocks(rows: int) -> list[slice]:
    """Slices of few enough rows that temporary arrays stay in the processor's cache."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]
