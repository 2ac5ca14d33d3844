"""Each row's metrics together with those of its track in earlier frames."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Windows = Annotated[NDArray[np.float32], "row lag feature"]


def history_windows(
    rows: pd.DataFrame, tracks: pd.DataFrame | None, features: Sequence[str], history: int
) -> Windows:
    """Lag 0 is the row itself. Both tables have the columns `track` and `time`.

    With a history, a last feature marks the lags at which the track was absent; they repeat the
    next later known values. Without one, `tracks` is not needed.
    """
    own = rows[list(features)].to_numpy(np.float32)
    if history == 0:
        return own[:, None]
    assert tracks is not None
    known = pd.MultiIndex.from_frame(tracks[["track", "time"]])
    pooled = tracks[list(features)].to_numpy(np.float32)
    windows = np.zeros((len(rows), history + 1, len(features) + 1), dtype=np.float32)
    windows[:, 0, :-1] = own
    for lag in range(1, history + 1):
        found = known.get_indexer(pd.MultiIndex.from_arrays([rows["track"], rows["time"] - lag]))
        present = found >= 0
        windows[:, lag] = windows[:, lag - 1]
        windows[present, lag, :-1] = pooled[found[present]]
        windows[:, lag, -1] = ~present
    return windows
