"""The two sources of measured segments: a forecaster, or another network's softmax files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vidoubt.data.records import SPLITS, Dropped, LabelSet, SoftmaxSet, Video
from vidoubt.errors import InputError
from vidoubt.models.placement import FORECASTER_PLACEMENTS, check_sampling
from vidoubt.store.cache import StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.building import build
from vidoubt.studies.config import Idle
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.device import Device
from vidoubt.studies.leaks import compare_labels
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.network_config import TRAINING_KEYS
from vidoubt.studies.segment_quality.config import SegmentConfig
from vidoubt.studies.segment_quality.forecast import (
    ForecastSetup,
    measure_forecasts,
    validate_forecasts,
)
from vidoubt.studies.segment_quality.measure import measure_softmax
from vidoubt.studies.segment_quality.network import ForecasterSource
from vidoubt.studies.segment_quality.prepare import prepare_labels

_STABILITY_MAPS = "a forecaster gives model.context - 1, or none if it returns no states"


class Measured(NamedTuple):
    folder: Path
    """What `measure_runs` wrote."""
    heatmaps: list[str]
    """Those of the measured heatmaps that become features."""
    validation_scores: dict[str, float]
    checkpoint: Path | None


class Softmax:
    """Measures the softmax files of a network that vidoubt does not run."""

    device = None

    def __init__(
        self, config: SegmentConfig, data: DataSource, dataset: SoftmaxSet, cache: StageCache
    ) -> None:
        self._config, self._data, self._dataset, self._cache = config, data, dataset, cache

    def idle_keys(self) -> list[Idle]:
        keys = f"strength dropout horizon stability_reference model trainer {TRAINING_KEYS}"
        return [Idle(True, keys, "with softmax data")]

    def check(self) -> None:
        if self._config.checkpoint:
            raise InputError("checkpoint is of no use with softmax data, which skips the ConvLSTM.")
        _check_cell_states(self._config, 0, "softmax files hold none")
        _check_frames(self._dataset.videos, self._config, warm_up=0)

    def prepare(self) -> None:
        self._measure()

    def measure(self, logger: JobLogger) -> Measured:
        folder = self._measure()
        return Measured(folder, read_record(folder / "network.json")["heatmaps"], {}, None)

    def _measure(self) -> Path:
        return self._cache.run(
            measure_softmax,
            data=self._data,
            features=self._config.own_features,
            keep_all=self._config.tracker["track_all"],
            by_content=self._config.compare_frames,
        )


class Forecasts:
    """Trains or loads a forecaster, and measures its forecasts of the held-out label videos."""

    def __init__(
        self, config: SegmentConfig, data: DataSource, dataset: LabelSet, cache: StageCache
    ) -> None:
        self._config, self._data, self._dataset, self._cache = config, data, dataset, cache
        self._network = ForecasterSource(config, cache)
        self._model = self._network.describe(dataset.classes)

    @property
    def device(self) -> Device:
        return self._network.device

    def idle_keys(self) -> list[Idle]:
        return []

    def check(self) -> None:
        config, videos, context = self._config, self._dataset.videos, self._model["context"]
        check_sampling(FORECASTER_PLACEMENTS, config.dropout, self._model["train_dropout"])
        for split in ["held_out"] if self._network.given else videos:
            if not videos[split]:
                raise InputError(f"data has no {split} video. Give more, or change data.shares.")
        for split in [] if self._network.given else ["train", "validation"]:
            longest = max(videos[split], key=_longest_run)
            if not longest.is_stills:
                _check_length(longest, context + 1, f"model.context={context}, as {split} video")
        _check_frames(videos["held_out"], config, context + config.horizon - 1)
        _check_cell_states(config, self._model["cell_states"], _STABILITY_MAPS)

    def prepare(self) -> Path:
        return self._content

    def measure(self, logger: JobLogger) -> Measured:
        config = self._config
        dropped = read_record(self._content / "borders.json")["dropped"]
        is_sampled = config.dropout != "none"  # Without dropout, nothing is drawn at random.
        setup = ForecastSetup(
            checkpoint=self._network.checkpoint(self._labels, dropped, logger),
            code=self._network.code,
            horizon=config.horizon,
            dropout=config.dropout,
            trials=config.trials if is_sampled else 1,
            seed=config.seed if is_sampled else 0,
            stability_reference=config.stability_reference,
            **self.device,
        )
        folder = self._cache.run(
            measure_forecasts,
            setup=setup,
            labels=self._labels,
            places=self._content / "places.parquet",
            features=config.own_features,
            keep_all=config.tracker["track_all"],
        )
        heatmaps = read_record(folder / "network.json")["heatmaps"]
        _check_cell_states(config, len(heatmaps), _STABILITY_MAPS)
        scores = self._validate(setup, dropped) if self._dataset.videos["validation"] else {}
        return Measured(folder, heatmaps[: config.cell_states], scores, setup.checkpoint)

    def _validate(self, setup: ForecastSetup, dropped: Dropped) -> dict[str, float]:
        validated = self._cache.run(
            validate_forecasts,
            setup=replace(setup, stability_reference="first"),  # It changes no forecast.
            labels=self._labels,
            dropped=dropped,
            skip_seen=bool(self._network.given or self._config.init_from),
        )
        return read_record(validated / "metrics.json")

    @cached_property
    def _content(self) -> Path:
        return self._cache.run(
            compare_labels,
            labels=self._labels,
            splits=["held_out"] if self._network.given else [*SPLITS],
            least_run=self._model["context"] + 1,
            by_content=self._config.compare_frames,
        )

    @cached_property
    def _labels(self) -> Path:
        labels = self._cache.run(prepare_labels, data=self._data) / "labels.h5"
        self._network.check_unseen(labels)
        return labels


def _longest_run(video: Video[Any]) -> int:
    return max(map(len, video.runs()))


def _check_cell_states(config: SegmentConfig, available: int, reason: str) -> None:
    if (config.cell_states or 0) > available:
        raise InputError(
            f"cell_states={config.cell_states} is above the {available} that there are ({reason})."
        )


def _check_frames(videos: Sequence[Video[Any]], config: SegmentConfig, warm_up: int) -> None:
    """Check that enough frames are left, when the first `warm_up` of each run are not measured."""
    history = config.history
    purpose = f"history={history}" + (
        f" after the {warm_up} frames before a forecast" if warm_up else ""
    )
    for video in videos:
        _check_length(video, warm_up + history + 1, purpose)
    if "gap" in config.split:
        counts = [sum(len(run[warm_up:]) for run in video.runs()) for video in videos]
        build(config.split)(np.repeat(range(len(videos)), counts), np.arange(sum(counts)))


def _check_length(video: Video[Any], needed: int, purpose: str) -> None:
    if (longest := _longest_run(video)) < needed:
        raise InputError(
            f"Video {video.name} is too short for {purpose}: it needs {needed} frames in a row, "
            f"and has {longest} (its files are numbered {video.numbers[0]} to {video.numbers[-1]})."
        )
