"""The stage that measures a stream of predictions, and stores the segments' tables.

No softmax is kept beyond its frame. torch and numba are imported only once a stage runs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from vidoubt.arrays import LabelClip, Labels
from vidoubt.data.leaks import Content, with_places
from vidoubt.data.neighbours import BLANK, sketch
from vidoubt.data.records import Prediction, Video, check_size
from vidoubt.errors import InputError
from vidoubt.progress import progress
from vidoubt.segments.features import OwnFeatures
from vidoubt.segments.table import Segments
from vidoubt.store.formats import TableWriter, read_table, write_record, write_table
from vidoubt.store.maps import MapWriter
from vidoubt.studies.building import build
from vidoubt.studies.config import Node
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.heatmaps import HeatmapNames

if TYPE_CHECKING:
    from vidoubt.scores.miou import MeanIoU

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


def check_features(folder: Path, *, features: Node) -> None:
    """Stage: refuse a user's features that cannot be built, before anything is trained."""
    OwnFeatures(build(features, "features"))


def measure_softmax(
    folder: Path, *, data: DataSource, features: Node | None, keep_all: bool, by_content: bool
) -> None:
    """Stage: measure another network's softmax files. `by_content` finds copied frames."""
    softmax = data.open()
    sketches = []

    def read(video: Video[Prediction], numbers: Sequence[int]) -> Iterator[Prediction]:
        for prediction in map(video.read, numbers):
            yield prediction
            # Only now has `measure` checked it.
            sketches.append(sketch(prediction) if by_content else BLANK)

    runs = [
        Run(video.name, numbers, read(video, numbers))
        for video in softmax.videos
        for numbers in video.runs()
    ]
    measure_runs(folder, runs, classes=softmax.classes, keep_all=keep_all, features=features)
    place_frames(folder, Content({"held_out": softmax.videos}, sketches).places())


def measure_runs(
    folder: Path,
    runs: Sequence[Run],
    *,
    classes: Sequence[str],
    keep_all: bool,
    horizon: int = 1,
    features: Node | None = None,
) -> None:
    """Write frames.parquet, segments.parquet, maps.h5 and network.json.

    They are joined on `time`, a frame's index among all frames. The extended columns are always
    stored, so that a sweep over `features=paper,extended` measures once.

    Args:
        keep_all: Also store the segments with no interior, which are most of a noisy frame's.
        horizon: How far ahead the predictions are, if they are `Forecast`s.
        features: The config of a user's own features.
    """
    from vidoubt.models.hardware import return_freed_memory
    from vidoubt.scores.miou import MeanIoU

    frames = pd.DataFrame(
        [(run.video, number, index) for index, run in enumerate(runs) for number in run.numbers],
        columns=["video", "frame", "run"],
    )
    own = OwnFeatures(build(features, "features")) if features else None
    measured = (each for run in runs for each in _measure_run(run, horizon, own))
    heatmaps, sizes, mean_iou = HeatmapNames(), set(), MeanIoU(len(classes))
    with TableWriter(folder / "segments.parquet") as table, MapWriter(folder / "maps.h5") as maps:
        for time, (prediction, segments) in enumerate(progress(measured, "Measuring", len(frames))):
            heatmaps.check(prediction)
            sizes.add(segments.ids.shape)
            labels = segments.columns["label"].astype(np.uint8)[segments.ids]
            update_miou(mean_iou, prediction, labels)
            if not keep_all:
                segments = segments.select(segments.columns["S_in"] > 0)
            keys = {"time": np.full(len(segments), time), "segment": np.arange(len(segments))}
            table.append({**keys, **segments.columns})
            maps.write(time, ids=segments.ids, prediction=labels, truth=prediction.target)
            if time % _FRAMES_BETWEEN_TRIMS == 0:
                return_freed_memory()
    write_table(
        folder / "frames.parquet", frames.assign(unit=frames["video"], position=frames.index)
    )
    write_record(
        folder / "network.json",
        {
            "classes": list(classes),
            "sizes": sorted(sizes),
            "heatmaps": heatmaps.names,
            "own_columns": own.columns if own else [],
            "scores": mean_iou.finish(),
        },
    )


def place_frames(folder: Path, places: pd.DataFrame) -> None:
    """Replace the units and positions that names suggest by those that the content shows."""
    path = folder / "frames.parquet"
    write_table(path, with_places(read_table(path), places))


def update_miou(mean_iou: MeanIoU, prediction: Prediction, labels: Labels) -> None:
    """Count a prediction's argmax `labels` and, for a forecast, the last frame that it saw."""
    import torch

    predicted = {"miou": labels, "miou_copy_last": prediction.last_seen}
    tensors = {name: torch.from_numpy(each) for name, each in predicted.items() if each is not None}
    mean_iou.update(torch.from_numpy(prediction.target), **tensors)


def _measure_run(
    run: Run, horizon: int, own: OwnFeatures | None
) -> Iterator[tuple[Prediction, Segments]]:
    from vidoubt.segments import Hindsight, measure

    first, hindsight = None, Hindsight(horizon)
    if own:
        own.reset()
    for each in run.predictions:
        first = first or (each.target.shape, each.source)
        check_size(each.target.shape, each.source, *first)
        seen = each.seen if isinstance(each, Forecast) else None
        try:
            segments = measure(
                each.probs, heatmaps=each.heatmaps, target=each.target, extended=True
            )
            if own:
                segments = own.update(segments, each.probs, each.heatmaps, seen)
        except InputError as error:
            raise InputError(f"{each.source}: {error}") from error
        yield each, segments if seen is None else hindsight.update(segments, seen)
