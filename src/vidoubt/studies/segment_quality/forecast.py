"""The stages that run a trained forecaster over whole videos. They import torch only then."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidoubt.arrays import Labels, to_numpy
from vidoubt.data.archive import open_archive
from vidoubt.data.labels import fill_unlabelled, fingerprint
from vidoubt.data.records import Dropped, Video, without
from vidoubt.errors import InputError
from vidoubt.progress import progress
from vidoubt.store.formats import read_table, write_record
from vidoubt.studies.config import Node
from vidoubt.studies.leaks import refuse_seen
from vidoubt.studies.own_networks import Code, load_network
from vidoubt.studies.segment_quality.measure import (
    Forecast,
    Run,
    measure_runs,
    place_frames,
    update_miou,
)

if TYPE_CHECKING:
    from vidoubt.models.forecaster import Forecaster

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ForecastSetup:
    """All that a forecast depends on besides its input frames."""

    checkpoint: Path
    code: Code
    horizon: int
    dropout: str
    trials: int
    seed: int
    stability_reference: str
    accelerator: str
    precision: str

    def cache_key(self) -> dict[str, Any]:
        return vars(self)

    def load(self) -> Forecaster:
        """Load the forecaster for inference, and seed its MC dropout samples."""
        import torch

        from vidoubt.models.forecaster import Forecaster

        model = load_network(Forecaster, self.checkpoint, self.code)
        model = model.for_inference(accelerator=self.accelerator, precision=self.precision)
        torch.manual_seed(self.seed)
        return model


def measure_forecasts(
    folder: Path,
    *,
    setup: ForecastSetup,
    labels: Path,
    places: Path,
    features: Node | None,
    keep_all: bool,
) -> None:
    """Stage: forecast the held-out videos, and measure each forecast as it is made."""
    model = setup.load()
    with open_archive(labels, model.merge) as (dataset, _):
        measure_runs(
            folder,
            _forecast_runs(model, setup, dataset.videos["held_out"]),
            classes=dataset.classes,
            keep_all=keep_all,
            horizon=setup.horizon,
            features=features,
        )
    place_frames(folder, read_table(places))


def validate_forecasts(
    folder: Path, *, setup: ForecastSetup, labels: Path, dropped: Dropped, skip_seen: bool
) -> None:
    """Stage: compute `val_miou` and `val_miou_copy_last`, if any validation video is long enough.

    Args:
        dropped: The frames to leave out, since they border on held-out ones.
        skip_seen: Leave out the videos that the checkpoint was trained on.
    """
    from vidoubt.models.hardware import return_freed_memory
    from vidoubt.scores.miou import MeanIoU

    model = setup.load()
    with open_archive(labels, model.merge) as (dataset, _):
        videos = without(dataset.videos["validation"], dropped.get("validation"))
        videos = [each for each in videos if not (skip_seen and _was_trained_on(model, each))]
        runs, mean_iou = _forecast_runs(model, setup, videos), MeanIoU(len(dataset.classes))
        forecasts = (each for run in runs for each in run.predictions)
        for each in progress(forecasts, "Validating", sum(len(run.numbers) for run in runs)):
            update_miou(mean_iou, each, each.probs.argmax(axis=0).astype(np.uint8))
            return_freed_memory()
    scores = {f"val_{name}": score for name, score in mean_iou.finish().items()}
    write_record(folder / "metrics.json", scores)


def _forecast_runs(
    model: Forecaster, setup: ForecastSetup, videos: Sequence[Video[Labels]]
) -> list[Run]:
    """List the stretches that are long enough for a forecast. Each forecasts as it is read."""
    import torch

    warm_up = model.context + setup.horizon - 1

    def forecasts(video: Video[Labels], numbers: Sequence[int]) -> Iterator[Forecast]:
        earlier: deque[tuple[Labels, Labels]] = deque(maxlen=warm_up)
        for number in numbers:
            target = video.read(number)
            if len(earlier) == warm_up:
                seen, inputs = np.stack(earlier, axis=1)[:, : model.context]
                probs, stability = model.forecast(
                    torch.from_numpy(inputs)[None],
                    horizon=setup.horizon,
                    dropout=setup.dropout,
                    trials=setup.trials,
                    reference=setup.stability_reference,
                )
                yield Forecast(
                    to_numpy(probs[0]),
                    target,
                    source=f"the forecast of {video.name}, frame {number}",
                    heatmaps={f"C{j}": each for j, each in enumerate(to_numpy(stability[0]), 1)},
                    last_seen=inputs[-1],
                    seen=seen,
                )
            earlier.append((target, fill_unlabelled(target)))

    return [
        Run(video.name, numbers[warm_up:], forecasts(video, numbers))
        for video in videos
        for numbers in video.runs()
        if len(numbers) > warm_up
    ]


def _was_trained_on(model: Forecaster, video: Video[Labels]) -> bool:
    prints = (fingerprint(video.read(number)) for number in video.numbers)
    try:
        refuse_seen("The checkpoint", model.trained_on, video.name, prints)
    except InputError:
        log.warning("val_miou leaves out %s, which the checkpoint was trained on.", video.name)
        return True
    return False
