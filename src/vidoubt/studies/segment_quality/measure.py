"""Stage: measure a stream of predictions. No softmax outlives its frame."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from vidoubt.data.labels import check_size
from vidoubt.data.records import Prediction
from vidoubt.errors import InputError
from vidoubt.models.hardware import return_freed_memory
from vidoubt.progress import progress
from vidoubt.scores.miou import MeanIoU
from vidoubt.segments import measure
from vidoubt.store.formats import TableWriter, write_record, write_table
from vidoubt.store.maps import MapWriter
from vidoubt.studies.dataset import open_data

_FRAMES_BETWEEN_TRIMS = 4


class Run(NamedTuple):
    """Frames that follow each other without a gap."""

    video: str
    numbers: Sequence[int]
    predictions: Iterator[Prediction]


def measure_softmax(folder: Path, *, dataset: dict[str, Any], keep_all: bool) -> None:
    softmax = open_data(**dataset)
    runs = [
        Run(video.name, numbers, map(video.read, numbers))
        for video in softmax.videos
        for numbers in video.runs()
    ]
    measure_runs(folder, runs, classes=softmax.classes, keep_all=keep_all)


def measure_runs(
    folder: Path, runs: Sequence[Run], *, classes: Sequence[str], keep_all: bool
) -> None:
    """Tables meet at `time`, a frame's place among all frames.

    Segments with no interior are most of a noisy frame, and are stored only with `keep_all`.
    """
    frames = pd.DataFrame(
        [(run.video, number, index) for index, run in enumerate(runs) for number in run.numbers],
        columns=["video", "frame", "run"],
    )
    predictions = (prediction for run in runs for prediction in _of_one_size(run.predictions))
    mean_iou = MeanIoU(len(classes))
    with TableWriter(folder / "segments.parquet") as table, MapWriter(folder / "maps.h5") as maps:
        for time, prediction in enumerate(progress(predictions, "Measuring", len(frames))):
            try:
                segments = measure(
                    prediction.probs, heatmaps=prediction.heatmaps, target=prediction.target
                )
            except InputError as error:
                raise InputError(f"{prediction.source}: {error}") from error
            labels = segments.columns["label"].astype(np.uint8)[segments.ids]
            guesses = {"miou": labels, "miou_copy_last": prediction.last_seen}
            mean_iou.update(
                torch.from_numpy(prediction.target),
                **{name: torch.from_numpy(g) for name, g in guesses.items() if g is not None},
            )
            if not keep_all:
                segments = segments.select(segments.columns["S_in"] > 0)
            place = {"time": np.full(len(segments), time), "segment": np.arange(len(segments))}
            table.append(pd.DataFrame({**place, **segments.columns}))
            maps.write(time, ids=segments.ids, prediction=labels, truth=prediction.target)
            if time % _FRAMES_BETWEEN_TRIMS == 0:
                return_freed_memory()
    write_table(folder / "frames.parquet", frames)
    write_record(folder / "network.json", {"classes": list(classes), "scores": mean_iou.finish()})


def _of_one_size(predictions: Iterator[Prediction]) -> Iterator[Prediction]:
    first = None
    for prediction in predictions:
        first = first or (prediction.target.shape, prediction.source)
        check_size(prediction.target.shape, prediction.source, *first)
        yield prediction
