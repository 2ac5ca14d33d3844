"""The rows that a meta model learns from, picked from the stored tables."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.errors import InputError
from vidoubt.meta.history import Windows, history_windows
from vidoubt.store.formats import read_table


class Examples(NamedTuple):
    rows: pd.DataFrame
    windows: Windows

    @property
    def places(self) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """What a split takes: each row's video and time, as the frames' content shows them."""
        return pd.factorize(self.rows["unit"])[0], self.rows["position"].to_numpy()


def read_examples(measured: Path, tracked: Path | None, names: list[str], history: int) -> Examples:
    """`tracked` is needed only for a history."""
    needed = list(dict.fromkeys(["time", "segment", "label", "S_in", "iou", *names]))
    rows = read_table(measured / "segments.parquet", needed)
    rows = rows.join(read_table(measured / "frames.parquet"), on="time")
    tracks = None
    if tracked:
        rows = rows.join(read_table(tracked / "track_ids.parquet"))
        tracks = read_table(tracked / "tracks.parquet", ["time", "track", *names])
    rows = rows[(rows["S_in"] > 0) & rows["iou"].notna()]
    if rows.empty:
        raise InputError("data: no segment has both an interior and a labelled pixel.")
    return Examples(rows, history_windows(rows, tracks, names, history))
