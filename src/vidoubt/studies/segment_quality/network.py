"""How a job gets its forecaster: from the user's checkpoint, or by training."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from annotated_types import Len, MinLen
from pydantic import with_config

from vidoubt.bounds import Count, DropoutRate, Natural, NonNegative, Positive
from vidoubt.data.archive import open_archive
from vidoubt.data.classes import UNNAMED
from vidoubt.data.labels import fingerprint
from vidoubt.data.records import Dropped, without
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache, unkeyed
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.config import Idle, parse
from vidoubt.studies.device import Device
from vidoubt.studies.leaks import refuse_seen
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.network_config import NetworkConfig, TrainerConfig, check_monitors, given_file
from vidoubt.studies.own_networks import (
    STAND_IN_CLASSES,
    Code,
    blamed_on,
    build_network,
    load_network,
)
from vidoubt.studies.training import Training, TrainingLogs

log = logging.getLogger(__name__)

Placement = Literal["none", "encoder", "forecaster", "all"]

_TRIAL_SIDE = 64


@with_config(extra="allow")
class ModelConfig(TypedDict):
    context: Count
    features: Annotated[list[Count], MinLen(1)]
    reach: Annotated[list[Natural], Len(2, 2)] | None
    train_dropout: str
    dropout_rate: DropoutRate
    learning_rate: Positive
    weight_decay: NonNegative


class ForecasterTrainerConfig(TrainerConfig):
    weak_epoch: Count
    validation_clips: Count


@dataclass(frozen=True, kw_only=True)
class ForecasterConfig(NetworkConfig):
    model: ModelConfig
    trainer: ForecasterTrainerConfig
    strength: Literal["weak", "strong"]

    def check_model_choice(self) -> None:
        if "anchor_sizes" in self.model and not self.code:
            raise InputError(
                "Choose a model= that suits the segment_quality study: this one is a detector."
            )
        parse(Placement, self.model["train_dropout"], "model.train_dropout")  # type: ignore[arg-type]


class ForecasterSource:
    """Gives a job its forecaster's settings, and then its checkpoint."""

    def __init__(self, config: ForecasterConfig, cache: StageCache) -> None:
        self._config, self._cache = config, cache
        self.code = config.code
        """What `load_network` needs for the checkpoint."""

    @cached_property
    def given(self) -> Path | None:
        return given_file("checkpoint", self._config.checkpoint)

    @cached_property
    def device(self) -> Device:
        return self._config.device(self._cache)

    def check_settings(self) -> None:
        config = self._config
        if not self.code:
            check_monitors(config.callbacks, ["miou", "loss", "miou_copy_last"])
        config.check_training(self._cache)
        if self.code:
            self._cache.run(
                try_forecaster, source=self.given or config.ours("model"), code=self.code
            )
        key = "max_epochs" if "max_epochs" in config.trainer else "epochs"
        last, weak = config.trainer.get(key), config.trainer["weak_epoch"]
        if config.strength == "weak" and isinstance(last, int) and 0 < last < weak:
            raise InputError(
                f"trainer.weak_epoch={weak} lies after the last of trainer.{key}={last}."
            )

    def idle_keys(self) -> list[Idle]:
        config = self._config
        return [
            *config.training_idle_keys(is_trained=not config.checkpoint),
            Idle(bool(config.checkpoint), "strength", "as no network is trained"),
            Idle(
                config.strength == "strong",
                "trainer.weak_epoch",
                "with strength=strong",
                only_swept=True,
            ),
            *config.unnamed_keys("model", ["features", "reach", "dropout_rate"]),
        ]

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        """The network's `context`, `train_dropout` and number of `cell_states`."""
        model, init_from = self._config.ours("model"), self._init_from
        if not (self.given or self.code or init_from):
            return model | {"cell_states": model["context"] - 1}
        described = self._cache.run(
            describe_forecaster,
            source=self.given or model,
            code=self.code,
            classes=list(classes),
            init_from=init_from,
        )
        return read_record(described / "model.json")

    def check_unseen(self, labels: Path) -> None:
        for key, file in {"checkpoint": self.given, "init_from": self._init_from}.items():
            if file:
                self._cache.run(check_unseen, key=key, checkpoint=file, labels=labels)

    def checkpoint(self, labels: Path, dropped: Dropped, logger: JobLogger) -> Path:
        if self.given:
            return self.given
        config, logs = self._config, TrainingLogs(logger, "forecaster")
        training = config.training(self._cache, self._init_from)
        trained = self._cache.run(
            train_forecaster,
            labels=labels,
            dropped=dropped,
            model=config.ours("model"),
            code=self.code,
            training=training,
            logs=logs,
        )
        epochs = logs.finish(trained, training)
        if config.strength == "weak" and epochs < config.trainer["weak_epoch"]:
            log.warning("Training ended before trainer.weak_epoch, so weak is the final network.")
        return trained / f"{config.strength}.ckpt"

    @property
    def _init_from(self) -> Path | None:
        return None if self.given else given_file("init_from", self._config.init_from)


@unkeyed("logs")
def train_forecaster(
    folder: Path,
    *,
    labels: Path,
    dropped: Dropped,
    model: dict[str, Any],
    code: Code,
    training: Training,
    logs: TrainingLogs,
) -> None:
    """Stage: train the forecaster, and keep a weak and a strong checkpoint."""
    import torch

    from vidoubt.models.forecaster import Forecaster
    from vidoubt.training.datamodules import ForecastDataModule

    with open_archive(labels) as (dataset, merge):
        videos = {key: without(each, dropped.get(key)) for key, each in dataset.videos.items()}
        data = ForecastDataModule(
            replace(dataset, videos=videos),
            context=model["context"],
            **training.data_arguments("validation_clips"),
        )
        torch.manual_seed(training.seed)
        forecaster = build_network(
            Forecaster,
            model,
            code,
            data_classes=merge.sources,
            class_map=merge.targets,
            trained_on=data.fingerprints(),
            **training.factories(),
        )
        keep = {"weak": training.sampling["weak_epoch"], "strong": None}
        training.fit(forecaster, data, folder=folder, keep=keep, logs=logs)


def try_forecaster(folder: Path, *, source: Path | dict[str, Any], code: Code) -> None:
    """Stage: build the user's forecaster, from a checkpoint or from its settings, without data."""
    from vidoubt.models.forecaster import Forecaster

    if isinstance(source, Path):
        load_network(Forecaster, source, code)
    else:
        build_network(Forecaster, source, code, data_classes=STAND_IN_CLASSES)


def describe_forecaster(
    folder: Path,
    *,
    source: Path | dict[str, Any],
    code: Code,
    classes: list[str],
    init_from: Path | None,
) -> None:
    """Stage: try a forecaster, from a checkpoint or from its settings, on a blank clip."""
    import torch

    from vidoubt.models.forecaster import Forecaster

    if isinstance(source, Path):
        model = load_network(Forecaster, source, code)
        _check_classes(source, list(model.merge.sources), classes)
    else:
        model = build_network(Forecaster, source, code, data_classes=classes).eval()
    if init_from:
        model.init_from(init_from)
    blank = torch.zeros(1, model.context, _TRIAL_SIDE, _TRIAL_SIDE, dtype=torch.uint8)
    with blamed_on(code):
        stability = model.forecast(blank).stability
    record = {
        "context": model.context,
        "train_dropout": model.train_dropout,
        "cell_states": stability.shape[1],
    }
    write_record(folder / "model.json", record)


def check_unseen(folder: Path, *, key: str, checkpoint: Path, labels: Path) -> None:
    """Stage: refuse a checkpoint that was trained on held-out frames."""
    from vidoubt.models.base import read_checkpoint
    from vidoubt.models.forecaster import class_merge

    stored = read_checkpoint(checkpoint)["hyper_parameters"]
    with open_archive(labels) as (_, merge):
        # Its fingerprints are of frames in its own merged classes.
        if len(merge.sources) == len(stored["data_classes"]):
            merge = class_merge(stored)
    with open_archive(labels, merge) as (dataset, _):
        for video in dataset.videos["held_out"]:
            prints = (fingerprint(video.read(number)) for number in video.numbers)
            refuse_seen(f"{key} {checkpoint}", stored["trained_on"], video.name, prints)


def _check_classes(checkpoint: Path, learned: list[str], classes: list[str]) -> None:
    are_named = not any(names[0].startswith(UNNAMED) for names in (learned, classes))
    if len(learned) != len(classes) or (are_named and learned != classes):
        raise InputError(
            f"checkpoint {checkpoint} was trained on the classes {learned}, but data.classes are "
            f"{classes}. To fine-tune it on those, give it as init_from."
        )
