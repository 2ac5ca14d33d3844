"""The stage that tracks the stored segments, so that a sweep over the tracker reruns no network."""

from collections.abc import Iterator
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.errors import InputError
from vidoubt.progress import progress
from vidoubt.segments.table import Columns, Segments
from vidoubt.store.formats import TableWriter, read_parts, read_record, read_table, write_table
from vidoubt.store.maps import MapReader


def check_tracker(folder: Path, *, tracker: dict[str, Any]) -> None:
    """Stage: refuse the tracker's bad settings at once."""
    from vidoubt.segments import SegmentTracker

    try:
        SegmentTracker(**tracker)
    except InputError as error:
        raise InputError(f"tracker: {error}") from error


def track_segments(folder: Path, *, measured: Path, tracker: dict[str, Any]) -> None:
    """Stage: write each segment's track, and each track's pooled metrics in each of its frames."""
    from vidoubt.segments import SegmentTracker, pool

    own_columns = read_record(measured / "network.json")["own_columns"]
    runs = read_table(measured / "frames.parquet")["run"].to_numpy()
    frames = enumerate(_by_frame(measured / "segments.parquet", len(runs)))
    segment_tracker, track_ids = SegmentTracker(**tracker), []
    with MapReader(measured / "maps.h5") as maps, TableWriter(folder / "tracks.parquet") as tracks:
        for time, columns in progress(frames, "Tracking", len(runs)):
            if runs[time] != runs[time - 1]:
                segment_tracker.reset()
            track_ids.append(segment_tracker.update(Segments(maps.read(time, "ids"), columns)))
            ids, pooled = pool(columns, track_ids[-1], means=own_columns)
            tracks.append({"time": np.full(len(ids), time), "track": ids, **pooled})
    write_table(folder / "track_ids.parquet", pd.DataFrame({"track": np.concatenate(track_ids)}))


def _by_frame(path: Path, frames: int) -> Iterator[Columns]:
    """Yield the columns of every frame, even one with no row, reading a part at a time."""
    start = 0
    for part in read_parts(path):
        metrics = {name: part[name].to_numpy() for name in part if name not in ("time", "segment")}
        times = part["time"].to_numpy()
        stop = times.max(initial=start - 1) + 1
        for first, last in pairwise(times.searchsorted(np.arange(start, stop + 1))):
            yield {name: values[first:last] for name, values in metrics.items()}
        start = stop
    yield from repeat({name: values[:0] for name, values in metrics.items()}, frames - start)
