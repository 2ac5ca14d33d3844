"""Stage: measure a stream of predictions. No softmax outlives its frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from vidoubt.arrays import LabelClip
from vidoubt.data.labels import check_size
from vidoubt.data.leaks import Content, with_places
from vidoubt.data.neighbours import BLANK, sketch
from vidoubt.data.records import Prediction, Video
from vidoubt.errors import InputError
from vidoubt.models.hardware import return_freed_memory
from vidoubt.progress import progress
from vidoubt.scores.miou import MeanIoU
from vidoubt.segments import Hindsight, Segments, measure
from vidoubt.store.formats import TableWriter, read_table, write_record, write_table
from vidoubt.store.maps import MapWriter
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.heatmaps import HeatmapNames

_FRAMES_BETWEEN_TRIMS = 4


@dataclass(frozen=True, kw_only=True)
class Forecast(Prediction):
    seen: LabelClip
    """The frames that it was made from, with their unlabelled pixels."""


class Run(NamedTuple):
    """Frames that follow each other without a gap."""

    video: str
    numbers: Sequence[int]
    predictions: Iterator[Prediction]


def measure_softmax(folder: Path, *, data: DataSource, keep_all: bool, by_content: bool) -> None:
    softmax = data.open()
    sketches = []

    def read(video: Video[Prediction], numbers: Sequence[int]) -> Iterator[Prediction]:
        for prediction in map(video.read, numbers):
            yield prediction
            # Only now has measuring checked it.
            sketches.append(sketch(prediction) if by_content else BLANK)

    runs = [
        Run(video.name, numbers, read(video, numbers))
        for video in softmax.videos
        for numbers in video.runs()
    ]
    measure_runs(folder, runs, classes=softmax.classes, keep_all=keep_all)
    place_frames(folder, Content({"held_out": softmax.videos}, sketches).places())


def place_frames(folder: Path, places: pd.DataFrame) -> None:
    """Replace the units and positions that names suggest by those that the content shows."""
    path = folder / "frames.parquet"
    write_table(path, with_places(read_table(path), places))


def measure_runs(
    folder: Path, runs: Sequence[Run], *, classes: Sequence[str], keep_all: bool, horizon: int = 1
) -> None:
    """Tables meet at `time`, a frame's place among all frames.

    Segments with no interior are most of a noisy frame, and are stored only with `keep_all`.
    """
    frames = pd.DataFrame(
        [(run.video, number, index) for index, run in enumerate(runs) for number in run.numbers],
        columns=["video", "frame", "run"],
    )
    frames = frames.assign(unit=frames["video"], position=frames.index)
    heatmaps = HeatmapNames()
    measured = (each for run in runs for each in _measure_run(run, horizon))
    sizes = set()
    mean_iou = MeanIoU(len(classes))
    with TableWriter(folder / "segments.parquet") as table, MapWriter(folder / "maps.h5") as maps:
        for time, (prediction, segments) in enumerate(progress(measured, "Measuring", len(frames))):
            heatmaps.check(prediction)
            sizes.add(segments.ids.shape)
            labels = segments.columns["label"].astype(np.uint8)[segments.ids]
            guesses = {"miou": labels, "miou_copy_last": prediction.last_seen}
            mean_iou.update(
                torch.from_numpy(prediction.target),
                **{name: torch.from_numpy(g) for name, g in guesses.items() if g is not None},
            )
            if not keep_all:
                segments = segments.select(segments.columns["S_in"] > 0)
            place = {"time": np.full(len(segments), time), "segment": np.arange(len(segments))}
            table.append({**place, **segments.columns})
            maps.write(time, ids=segments.ids, prediction=labels, truth=prediction.target)
            if time % _FRAMES_BETWEEN_TRIMS == 0:
                return_freed_memory()
    write_table(folder / "frames.parquet", frames)
    write_record(
        folder / "network.json",
        {
            "classes": list(classes),
            "sizes": sorted(sizes),
            "heatmaps": heatmaps.names,
            "scores": mean_iou.finish(),
        },
    )


def _measure_run(run: Run, horizon: int) -> Iterator[tuple[Prediction, Segments]]:
    """The extended columns are always stored, so that a sweep over `features` measures once."""
    first, hindsight = None, Hindsight(horizon)
    for each in run.predictions:
        first = first or (each.target.shape, each.source)
        check_size(each.target.shape, each.source, *first)
        try:
            segments = measure(
                each.probs, heatmaps=each.heatmaps, target=each.target, extended=True
            )
        except InputError as error:
            raise InputError(f"{each.source}: {error}") from error
        if isinstance(each, Forecast):
            segments = hindsight.update(segments, each.seen)
        yield each, segments
