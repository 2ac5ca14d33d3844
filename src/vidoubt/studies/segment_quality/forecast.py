"""Stage: forecast the held-out videos and measure each forecast as it is made."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from vidoubt.arrays import Labels
from vidoubt.data.archive import open_archive
from vidoubt.data.labels import fill_unlabelled
from vidoubt.data.records import Video
from vidoubt.models.forecaster import Forecaster
from vidoubt.store.formats import read_table
from vidoubt.studies.segment_quality.measure import Forecast, Run, measure_runs, place_frames


def measure_forecasts(
    folder: Path,
    *,
    labels: Path,
    places: Path,
    checkpoint: Path,
    horizon: int,
    dropout: str,
    trials: int,
    stability_reference: str,
    accelerator: str,
    precision: str,
    keep_all: bool,
    seed: int,
) -> None:
    model = Forecaster.load(checkpoint).for_inference(accelerator=accelerator, precision=precision)
    lead = model.context + horizon - 1
    torch.manual_seed(seed)

    def forecasts(video: Video[Labels], numbers: Sequence[int]) -> Iterator[Forecast]:
        earlier: deque[tuple[Labels, Labels]] = deque(maxlen=lead)
        for number in numbers:
            target = video.read(number)
            if len(earlier) == lead:
                seen, inputs = np.stack(earlier, axis=1)[:, : model.context]
                probs, stability = model.forecast(
                    torch.from_numpy(inputs)[None],
                    horizon=horizon,
                    dropout=dropout,
                    trials=trials,
                    reference=stability_reference,
                )
                yield Forecast(
                    probs[0].cpu().numpy(),
                    target,
                    source=f"the forecast of {video.name}, frame {number}",
                    heatmaps={
                        f"C{j}": map_ for j, map_ in enumerate(stability[0].cpu().numpy(), 1)
                    },
                    last_seen=inputs[-1],
                    seen=seen,
                )
            earlier.append((target, fill_unlabelled(target)))

    with open_archive(labels, model.merge) as (data, _):
        runs = [
            Run(video.name, numbers[lead:], forecasts(video, numbers))
            for video in data.videos["held_out"]
            for numbers in video.runs()
            if len(numbers) > lead
        ]
        measure_runs(folder, runs, classes=data.classes, keep_all=keep_all, horizon=horizon)
    place_frames(folder, read_table(places))
