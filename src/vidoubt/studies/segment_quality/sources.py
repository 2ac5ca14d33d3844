"""The two ways to a table of measured segments: our forecaster, or another network's softmax."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vidoubt.data.records import SPLITS, LabelSet, SoftmaxSet, Video
from vidoubt.errors import InputError
from vidoubt.models.placement import FORECASTER_PLACEMENTS, check_sampling
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.building import build
from vidoubt.studies.dataset import data_arguments
from vidoubt.studies.networks import EpochLogger, cached_training
from vidoubt.studies.settings import given_file


class Softmax:
    idle_keys = ("strength", "dropout", "horizon", "stability_reference", "model", "trainer")
    cell_states = 0

    def __init__(self, config: dict[str, Any], data: SoftmaxSet, cache: StageCache) -> None:
        self._config, self._data, self._cache = config, data, cache

    def check(self) -> None:
        if self._config["checkpoint"]:
            raise InputError("checkpoint is of no use with softmax data, which skips the ConvLSTM.")
        _check_frames(self._data.videos, self._config, lead=0)

    def prepare(self) -> None:
        self.measured(None)

    def heatmaps(self, network: dict[str, Any], cell_states: int) -> list[str]:
        """All that the reader returns."""
        return network["heatmaps"]

    def checkpoint(self, on_epoch: EpochLogger) -> None:
        """There is no network of ours."""

    def measured(self, checkpoint: Artifact | None) -> Artifact:
        return self._cache.get(
            f"{__package__}.measure.measure_softmax",
            {
                "dataset": data_arguments(self._config),
                "keep_all": self._config["tracker"]["track_all"],
                "by_content": self._config["compare_frames"],
            },
            files=self._data.files,
        )


class Forecasts:
    def __init__(self, config: dict[str, Any], data: LabelSet, cache: StageCache) -> None:
        self._config, self._data, self._cache = config, data, cache
        self._given = given_file("checkpoint", config["checkpoint"])
        self._model = self._describe(self._given) if self._given else config["model"]
        self.idle_keys = ("strength", "model") if self._given else ()
        self.cell_states = self._model["context"] - 1

    def check(self) -> None:
        config, videos, context = self._config, self._data.videos, self._model["context"]
        check_sampling(FORECASTER_PLACEMENTS, config["dropout"], self._model["train_dropout"])
        for role in ["held_out"] if self._given else videos:
            if not videos[role]:
                raise InputError(f"data has no {role} video. Give more, or change data.shares.")
        for role in [] if self._given else ["train", "validation"]:
            longest = max(videos[role], key=_longest_run)
            if not longest.is_stills:
                _check_length(longest, context + 1, f"model.context={context}, as {role} video")
        _check_frames(videos["held_out"], config, context + config["horizon"] - 1)

    def prepare(self) -> Artifact:
        return self._content

    def heatmaps(self, network: dict[str, Any], cell_states: int) -> list[str]:
        """Those of the measured ones that become features."""
        return network["heatmaps"][:cell_states]

    @cached_property
    def _content(self) -> Artifact:
        arguments = {
            "labels": self._labels,
            "roles": ["held_out"] if self._given else [*SPLITS],
            "least_run": self._model["context"] + 1,
            "by_content": self._config["compare_frames"],
        }
        return self._cache.get("vidoubt.studies.comparing.compare_labels", arguments)

    @cached_property
    def _labels(self) -> Artifact:
        """Looked up once a job, since its key takes a look at every data file."""
        prepared = self._cache.get(
            f"{__package__}.prepare.prepare_labels",
            {"dataset": data_arguments(self._config)},
            files=self._data.files,
        )
        labels = prepared.file("labels.h5")
        if self._given:
            arguments = {"checkpoint": self._given, "labels": labels}
            self._cache.get(f"{__package__}.given.check_unseen", arguments)
        return labels

    def measured(self, checkpoint: Artifact | None) -> Artifact:
        config = self._config
        # Without dropout, nothing is drawn at random.
        is_sampled = config["dropout"] != "none"
        return self._cache.get(
            f"{__package__}.forecast.measure_forecasts",
            {
                "labels": self._labels,
                "places": self._content.file("places.parquet"),
                "checkpoint": checkpoint,
                "horizon": config["horizon"],
                "dropout": config["dropout"],
                "trials": config["trials"] if is_sampled else 1,
                "seed": config["seed"] if is_sampled else 0,
                "stability_reference": config["stability_reference"],
                **{name: config["trainer"][name] for name in ("accelerator", "precision")},
                "keep_all": config["tracker"]["track_all"],
            },
        )

    def checkpoint(self, on_epoch: EpochLogger) -> Artifact:
        if self._given:
            return self._given
        settings = {key: self._config[key] for key in ("model", "trainer", "seed")}
        dropped = read_record(self._content.path / "borders.json")["dropped"]
        stage, arguments = (
            f"{__package__}.train.train_forecaster",
            {"labels": self._labels, "dropped": dropped, **settings},
        )
        trained = cached_training(self._cache, stage, arguments, on_epoch)
        return trained.file(f"{self._config['strength']}.ckpt")

    def _describe(self, checkpoint: Artifact) -> dict[str, Any]:
        arguments = {"checkpoint": checkpoint, "classes": list(self._data.classes)}
        described = self._cache.get(f"{__package__}.given.describe_checkpoint", arguments)
        return read_record(described.path / "model.json")


def _longest_run(video: Video[Any]) -> int:
    return max(map(len, video.runs()))


def _check_frames(videos: Sequence[Video[Any]], config: dict[str, Any], lead: int) -> None:
    """That enough frames will be measured, if each run starts with `lead` that are not."""
    history = config["history"]
    purpose = f"history={history}" + (f" after the {lead} frames before a forecast" if lead else "")
    for video in videos:
        _check_length(video, lead + history + 1, purpose)
    if "gap" in config["split"]:
        counts = [sum(len(run[lead:]) for run in video.runs()) for video in videos]
        build(config["split"])(np.repeat(range(len(videos)), counts), np.arange(sum(counts)))


def _check_length(video: Video[Any], needed: int, purpose: str) -> None:
    if (longest := _longest_run(video)) < needed:
        raise InputError(
            f"Video {video.name} is too short for {purpose}: it needs {needed} frames in a row, "
            f"and has {longest} (its files are numbered {video.numbers[0]} to {video.numbers[-1]})."
        )
