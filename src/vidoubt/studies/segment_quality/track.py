"""Stage: track the stored segments, so that a sweep over the tracker reruns no network."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.progress import progress
from vidoubt.segments import Segments, SegmentTracker, pool
from vidoubt.store.formats import TableWriter, read_table, write_table
from vidoubt.store.maps import MapReader


def track_segments(folder: Path, *, measured: Path, tracker: dict[str, Any]) -> None:
    """Writes each segment's track, and each track's pooled metrics in each of its frames."""
    table = read_table(measured / "segments.parquet")
    runs = read_table(measured / "frames.parquet")["run"].to_numpy()
    edges = np.searchsorted(table["time"], np.arange(len(runs) + 1))
    metrics = {name: table[name].to_numpy() for name in table if name not in ("time", "segment")}
    track_ids = np.full(len(table), -1)
    follower = SegmentTracker(**tracker)
    with MapReader(measured / "maps.h5") as maps, TableWriter(folder / "tracks.parquet") as tracks:
        for time in progress(range(len(runs)), "Tracking", len(runs)):
            if runs[time] != runs[time - 1]:
                follower.reset()
            rows = slice(edges[time], edges[time + 1])
            columns = {name: values[rows] for name, values in metrics.items()}
            track_ids[rows] = follower.update(Segments(maps.read(time, "ids"), columns))
            ids, pooled = pool(columns, track_ids[rows])
            tracks.append(pd.DataFrame({"time": np.full(len(ids), time), "track": ids, **pooled}))
    write_table(folder / "track_ids.parquet", pd.DataFrame({"track": track_ids}))
