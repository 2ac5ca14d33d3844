"""The two ways to a table of measured segments: our forecaster, or another network's softmax."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vidoubt.data.records import SPLITS, LabelSet, SoftmaxSet, Video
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
from vidoubt.studies.segment_quality.config import SegmentConfig
from vidoubt.studies.segment_quality.forecast import measure_forecasts
from vidoubt.studies.segment_quality.measure import measure_softmax
from vidoubt.studies.segment_quality.network import ForecasterSource
from vidoubt.studies.segment_quality.prepare import prepare_labels


class Softmax:
    cell_states = 0
    device = None

    def __init__(
        self, config: SegmentConfig, data: DataSource, dataset: SoftmaxSet, cache: StageCache
    ) -> None:
        self._config, self._data, self._dataset, self._cache = config, data, dataset, cache

    def idle_keys(self) -> list[Idle]:
        keys = "strength dropout horizon stability_reference model trainer"
        return [Idle(True, keys, "with softmax data")]

    def check(self) -> None:
        if self._config.checkpoint:
            raise InputError("checkpoint is of no use with softmax data, which skips the ConvLSTM.")
        _check_frames(self._dataset.videos, self._config, lead=0)

    def prepare(self) -> None:
        self.measured(None)

    def heatmaps(self, network: dict[str, Any], cell_states: int) -> list[str]:
        """All that the reader returns."""
        return network["heatmaps"]

    def checkpoint(self, logger: JobLogger) -> None:
        """There is no network of ours."""

    def measured(self, checkpoint: Path | None) -> Path:
        return self._cache.run(
            measure_softmax,
            data=self._data,
            keep_all=self._config.tracker["track_all"],
            by_content=self._config.compare_frames,
        )


class Forecasts:
    def __init__(
        self, config: SegmentConfig, data: DataSource, dataset: LabelSet, cache: StageCache
    ) -> None:
        self._config, self._data, self._dataset, self._cache = config, data, dataset, cache
        self._network = ForecasterSource(config, cache)
        self._model = self._network.describe(dataset.classes)
        self.cell_states = self._model["context"] - 1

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

    def prepare(self) -> Path:
        return self._content

    def heatmaps(self, network: dict[str, Any], cell_states: int) -> list[str]:
        """Those of the measured ones that become features."""
        return network["heatmaps"][:cell_states]

    def checkpoint(self, logger: JobLogger) -> Path:
        dropped = read_record(self._content / "borders.json")["dropped"]
        return self._network.checkpoint(self._labels, dropped, logger)

    def measured(self, checkpoint: Path | None) -> Path:
        assert checkpoint
        config = self._config
        # Without dropout, nothing is drawn at random.
        is_sampled = config.dropout != "none"
        return self._cache.run(
            measure_forecasts,
            labels=self._labels,
            places=self._content / "places.parquet",
            checkpoint=checkpoint,
            horizon=config.horizon,
            dropout=config.dropout,
            trials=config.trials if is_sampled else 1,
            seed=config.seed if is_sampled else 0,
            stability_reference=config.stability_reference,
            keep_all=config.tracker["track_all"],
            **self.device,
        )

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


def _check_frames(videos: Sequence[Video[Any]], config: SegmentConfig, lead: int) -> None:
    """That enough frames will be measured, if each run starts with `lead` that are not."""
    history = config.history
    purpose = f"history={history}" + (f" after the {lead} frames before a forecast" if lead else "")
    for video in videos:
        _check_length(video, lead + history + 1, purpose)
    if "gap" in config.split:
        counts = [sum(len(run[lead:]) for run in video.runs()) for video in videos]
        build(config.split)(np.repeat(range(len(videos)), counts), np.arange(sum(counts)))


def _check_length(video: Video[Any], needed: int, purpose: str) -> None:
    if (longest := _longest_run(video)) < needed:
        raise InputError(
            f"Video {video.name} is too short for {purpose}: it needs {needed} frames in a row, "
            f"and has {longest} (its files are numbered {video.numbers[0]} to {video.numbers[-1]})."
        )
