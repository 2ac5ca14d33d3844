"""Stage: read every held-out frame once, before any long work, and keep the truth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.data.footage.records import TARGET_COLUMNS, CameraSet
from vidoubt.data.labels import fingerprint
from vidoubt.data.leaks import with_places
from vidoubt.progress import progress
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.dataset import DataSource

_TRUTH = {"time" if name == "frame" else name: kind for name, kind in TARGET_COLUMNS.items()}


def read_held_out(folder: Path, *, data: DataSource, places: Path) -> None:
    """Tables meet at `time`, a frame's place among all frames. A `run` has no gap."""
    footage: CameraSet = data.open()
    runs = [(video, numbers) for video in footage.videos["held_out"] for numbers in video.runs()]
    frames, truths, track_truths, start = [], [], [], 0
    for run, (video, numbers) in enumerate(progress(runs, "Checking videos", len(runs))):
        rows, columns, _ = next(iter(video.read(numbers[0]).values())).shape
        prints = [list(map(fingerprint, video.read(number).values())) for number in numbers]
        frames.append(
            pd.DataFrame(prints, columns=[f"{name}_print" for name in footage.modalities]).assign(
                video=video.name,
                frame=numbers,
                run=run,
                fps=video.fps,
                rows=rows,
                columns=columns,
                is_labelled=video.targets is not None,
            )
        )
        if video.targets is not None:
            truths.append(run_truth(video.targets, numbers, start))
            track_truths.append(run_truth(video.track_targets, numbers, start))
        start += len(numbers)
    write_table(folder / "frames.parquet", with_places(pd.concat(frames), read_table(places)))
    for name, tables in {"truth": truths, "track_truth": track_truths}.items():
        truth = pd.concat(tables or [pd.DataFrame(columns=list(_TRUTH))])
        write_table(folder / f"{name}.parquet", truth[list(_TRUTH)].astype(_TRUTH))


def run_truth(truth: pd.DataFrame | None, numbers: Sequence[int], start: int = 0) -> pd.DataFrame:
    """A labelled video's boxes in these frames, with a `time` that counts them from `start`."""
    assert truth is not None
    truth = truth[truth["frame"].isin(numbers)]
    return truth.assign(time=start + np.searchsorted(numbers, truth["frame"]))
