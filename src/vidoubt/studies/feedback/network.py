"""How a job gets a detector: from the user's checkpoint, or by training."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

from annotated_types import Ge, Len, MinLen

from vidoubt.bounds import Count, DropoutRate, NonNegative, OpenFraction, Positive
from vidoubt.data.footage.records import CameraSet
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

Placement = Literal["none", "backbone", "spatial", "all"]

_WEIGHTS_FILE = re.compile(r"[/\\]|\.(safetensors|pth?|bin|ckpt|tar)$", re.IGNORECASE)


class BackboneConfig(TypedDict):
    architecture: str
    weights: str | None
    options: dict[str, Any]
    s1l0: bool
    frozen: list[str]


class AnyModelConfig(TypedDict):
    top_down: Annotated[int, Ge(2)] | None
    anchor_sizes: Annotated[list[Positive], MinLen(4)]
    anchor_ratios: Annotated[list[Positive], MinLen(1)]
    match_iou: OpenFraction
    negatives_per_positive: Count
    learn_variance: bool
    dropout_rate: DropoutRate
    dropout_channels: bool
    learning_rate: Positive
    backbone_rate: NonNegative
    weight_decay: NonNegative


class SSDConfig(AnyModelConfig):
    train_dropout: Placement


class AnyTrainerConfig(TrainerConfig):
    zoom: Annotated[list[Positive], Len(2, 2)]
    validation_frames: Count


class SSDTrainerConfig(AnyTrainerConfig):
    frame_step: Count


@dataclass(frozen=True, kw_only=True)
class AnyDetectorConfig(NetworkConfig):
    backbone: BackboneConfig
    model: AnyModelConfig
    trainer: AnyTrainerConfig

    def training_idle_keys(self, *, is_trained: bool) -> list[Idle]:
        return [
            *training_idle_keys(self.model, self.trainer, is_trained=is_trained),
            Idle(
                not self.backbone["weights"],
                "backbone.frozen model.backbone_rate",
                "without pretrained weights",
                "backbone backbone.weights",
            ),
        ]

    def check_training(self) -> None:
        check_batches(self.trainer, least=2)


@dataclass(frozen=True, kw_only=True)
class DetectorConfig(AnyDetectorConfig):
    model: SSDConfig
    trainer: SSDTrainerConfig


@dataclass(kw_only=True)
class DetectorSource:
    config: AnyDetectorConfig
    cache: StageCache
    dataset: CameraSet
    given: Path | None
    settings: Mapping[str, Any]
    """Of the model to train."""
    frames: Callable[[], Path]
    """Gives the archive of frames to train on."""
    train_stage: Callable[..., None]
    describe_stage: Callable[..., None]
    prefix: str = "detector"

    @cached_property
    def model(self) -> Mapping[str, Any]:
        return self.describe(self.given) if self.given else self.settings

    def describe(self, checkpoint: Path) -> dict[str, Any]:
        return read_record(
            self.cache.run(self.describe_stage, checkpoint=checkpoint) / "model.json"
        )

    def check_data(self) -> None:
        for split in () if self.given else ("train", "validation"):
            if not self.dataset.videos[split]:
                raise InputError(
                    f"data has no labelled {split} video. Give checkpoint=FILE to skip training, "
                    "or put labelled videos in that split by data.shares or data.sequences."
                )
            for video in self.dataset.videos[split]:
                if not video.read_targets:
                    raise InputError(f"Video {video.name} has the role {split}, but no labels.")

    def prepare(self) -> None:
        """Fetch all that training needs, so that what is missing shows before the first job."""
        if not self.given:
            from vidoubt.studies.feedback.train import try_backbone

            self.frames()
            self.cache.run(try_backbone, **self._backbone)

    def checkpoint(self, logger: JobLogger) -> Path:
        if self.given:
            return self.given
        trained = self.cache.run(
            self.train_stage,
            frames=self.frames(),
            classes=list(self.dataset.classes),
            model=self.settings,
            trainer={**self.config.trainer, **detector_device(self.config, self.cache)},
            seed=self.config.seed,
            on_epoch=lambda epoch: None,
            **self._backbone,
        )
        log_training(trained, logger, self.prefix)
        return trained / "detector.ckpt"

    @property
    def _backbone(self) -> dict[str, Any]:
        backbone: dict[str, Any] = {**self.config.backbone}
        weights = backbone.pop("weights")
        if weights and _WEIGHTS_FILE.search(weights):
            weights = given_file("backbone.weights", weights)
        return {"backbone": backbone, "weights": weights}


def detector_device(config: AnyDetectorConfig, cache: StageCache) -> Device:
    return choose_device(cache, config.trainer["accelerator"], config.trainer["precision"])


def ssd_source(
    config: DetectorConfig, cache: StageCache, dataset: CameraSet, frames: Callable[[], Path]
) -> DetectorSource:
    from vidoubt.studies.feedback.given import describe_detector
    from vidoubt.studies.feedback.train import train_detector

    return DetectorSource(
        config=config,
        cache=cache,
        dataset=dataset,
        given=given_file("checkpoint", config.checkpoint),
        settings=config.model,
        frames=frames,
        train_stage=train_detector,
        describe_stage=describe_detector,
    )
