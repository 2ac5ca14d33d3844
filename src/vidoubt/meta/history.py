"""Each row's metrics together with those of its track in earlier frames."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Windows = Annotated[NDArray[np.float32], "row lag feature"]
Table = Annotated[NDArray[np.float32], "row feature"]


def history_windows(
    rows: pd.DataFrame, tracks: pd.DataFrame | None, features: Sequence[str], history: int
) -> Windows:
    """Lag 0 is the row itself. Both tables have the columns `track` and `time`.

    With a history, a last feature marks the lags at which the track was absent; they repeat the
    next later known values. Without one, `tracks` is not needed.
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
    """Each lag has a table of tracks, and each row's place in it, or -1 if its track was absent."""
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
