"""The frames and target boxes of the videos that a loop is scored on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.data.footage.records import TARGET_COLUMNS, CameraSet
from vidoubt.data.labels import fingerprint
from vidoubt.data.leaks import with_places
from vidoubt.progress import progress
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.dataset import DataSource

_COLUMNS = {"time" if name == "frame" else name: kind for name, kind in TARGET_COLUMNS.items()}


def read_targets(folder: Path, *, data: DataSource, split: str, places: Path) -> None:
    """Stage: read each frame of a split once, before any long work, and store its targets.

    The tables are joined by `time`, a frame's row in `frames`. A `run` is a stretch of a video
    with no frame missing.
    """
    dataset: CameraSet = data.open()
    runs = [(video, numbers) for video in dataset.videos[split] for numbers in video.runs()]
    frames, boxes, track_boxes, start = [], [], [], 0
    for run, (video, numbers) in enumerate(progress(runs, "Checking videos", len(runs))):
        rows, columns, _ = next(iter(video.read(numbers[0]).values())).shape
        prints = [list(map(fingerprint, video.read(number).values())) for number in numbers]
        frames.append(
            pd.DataFrame(prints, columns=[f"{name}_print" for name in dataset.modalities]).assign(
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
            boxes.append(run_targets(video.targets, numbers, start))
            track_boxes.append(run_targets(video.track_targets, numbers, start))
        start += len(numbers)
    write_table(folder / "frames.parquet", with_places(pd.concat(frames), read_table(places)))
    for name, tables in {"targets": boxes, "track_targets": track_boxes}.items():
        targets = pd.concat(tables or [pd.DataFrame(columns=list(_COLUMNS))])
        write_table(folder / f"{name}.parquet", targets[list(_COLUMNS)].astype(_COLUMNS))


def run_targets(
    targets: pd.DataFrame | None, numbers: Sequence[int], start: int = 0
) -> pd.DataFrame:
    """Select a video's boxes in these frames, with a `time` that counts them from `start`."""
    assert targets is not None
    targets = targets[targets["frame"].isin(numbers)]
    return targets.assign(time=start + np.searchsorted(numbers, targets["frame"]))


def dataset_labels(detector_classes: Sequence[str], classes: Sequence[str]) -> NDArray[np.intp]:
    """For each of a detector's classes, give the dataset's label of that name, or -1."""
    return pd.Index(classes).get_indexer(pd.Index(detector_classes))
