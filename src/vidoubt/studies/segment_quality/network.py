"""How a job gets its forecaster: from the user's checkpoint, or by training."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from annotated_types import Len, MinLen

from vidoubt.bounds import Count, DropoutRate, Natural, Positive
from vidoubt.data.records import Dropped
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.config import Idle
from vidoubt.studies.device import Device, choose_device
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.training import (
    NetworkConfig,
    TrainerConfig,
    check_batches,
    given_file,
    log_training,
    training_idle_keys,
)

Placement = Literal["none", "encoder", "forecaster", "all"]


class ModelConfig(TypedDict):
    context: Count
    features: Annotated[list[Count], MinLen(1)]
    reach: Annotated[list[Natural], Len(2, 2)] | None
    train_dropout: Placement
    dropout_rate: DropoutRate
    learning_rate: Positive


class ForecasterTrainerConfig(TrainerConfig):
    weak_epoch: Count
    validation_clips: Count


@dataclass(frozen=True, kw_only=True)
class ForecasterConfig(NetworkConfig):
    model: ModelConfig
    trainer: ForecasterTrainerConfig
    strength: Literal["weak", "strong"]


class ForecasterSource:
    def __init__(self, config: ForecasterConfig, cache: StageCache) -> None:
        self._config, self._cache = config, cache

    @cached_property
    def given(self) -> Path | None:
        return given_file("checkpoint", self._config.checkpoint)

    @cached_property
    def device(self) -> Device:
        trainer = self._config.trainer
        return choose_device(self._cache, trainer["accelerator"], trainer["precision"])

    def check_settings(self) -> None:
        check_batches(trainer := self._config.trainer)
        if trainer["weak_epoch"] > trainer["epochs"]:
            raise InputError(
                f"trainer.weak_epoch={trainer['weak_epoch']} lies after the last of "
                f"trainer.epochs={trainer['epochs']}."
            )

    def idle_keys(self) -> list[Idle]:
        config = self._config
        is_strong = config.strength == "strong"
        return [
            *training_idle_keys(config.model, config.trainer, is_trained=not config.checkpoint),
            Idle(bool(config.checkpoint), "strength", "as no network is trained"),
            # It must still lie within trainer.epochs.
            Idle(is_strong, "trainer.weak_epoch", "with strength=strong", only_swept=True),
        ]

    def describe(self, classes: Sequence[str]) -> dict[str, Any]:
        """The network's `context` and `train_dropout`."""
        if not self.given:
            return dict(self._config.model)
        from vidoubt.studies.segment_quality.given import describe_checkpoint

        described = self._cache.run(describe_checkpoint, checkpoint=self.given, classes=[*classes])
        return read_record(described / "model.json")

    def check_unseen(self, labels: Path) -> None:
        if self.given:
            from vidoubt.studies.segment_quality.given import check_unseen

            self._cache.run(check_unseen, checkpoint=self.given, labels=labels)

    def checkpoint(self, labels: Path, dropped: Dropped, logger: JobLogger) -> Path:
        if self.given:
            return self.given
        from vidoubt.studies.segment_quality.train import train_forecaster

        config = self._config
        trained = self._cache.run(
            train_forecaster,
            labels=labels,
            dropped=dropped,
            model=config.model,
            trainer={**config.trainer, **self.device},
            seed=config.seed,
            on_epoch=lambda epoch: None,
        )
        log_training(trained, logger, "forecaster")
        return trained / f"{config.strength}.ckpt"
