"""How a job gets a detector: from the user's checkpoint, or by training."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from annotated_types import Ge, Len, MinLen
from pydantic import with_config

from vidoubt.bounds import Count, DropoutRate, NonNegative, OpenFraction, Positive
from vidoubt.data.archive import open_camera_archive
from vidoubt.data.footage.records import CameraSet
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache, unkeyed
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.config import Idle
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.network_config import NetworkConfig, TrainerConfig, check_monitors, given_file
from vidoubt.studies.own_networks import (
    STAND_IN_CLASSES,
    Code,
    build_network,
    load_network,
    own_part,
)
from vidoubt.studies.training import Training, TrainingLogs

if TYPE_CHECKING:
    from vidoubt.models.detector import Detector
    from vidoubt.training.datamodules import DetectionDataModule

log = logging.getLogger(__name__)

Placement = Literal["none", "backbone", "spatial", "all"]

_SSD_SIDE = 300
_WEIGHTS_FILE = re.compile(r"[/\\]|\.(safetensors|pth?|bin|ckpt|tar)$", re.IGNORECASE)


@with_config(extra="allow")
class BackboneConfig(TypedDict):
    architecture: str
    weights: str | None
    options: dict[str, Any]
    s1l0: bool
    frozen: list[str]


@with_config(extra="allow")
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
    LEAST_BATCH = 2  # Batch norm needs two values, and the coarsest map of a crop has one.

    backbone: BackboneConfig
    model: AnyModelConfig
    trainer: AnyTrainerConfig

    def training_idle_keys(self, *, is_trained: bool) -> list[Idle]:
        return [
            *super().training_idle_keys(is_trained=is_trained),
            *self.unnamed_keys("backbone", list(self.ours("backbone"))),
            Idle(
                not self.backbone["weights"] and "backbone" not in self.code,
                "backbone.frozen model.backbone_rate",
                "without pretrained weights",
                "backbone backbone.weights",
            ),
        ]

    def check_training(self, cache: StageCache) -> None:
        if "model" not in self.code:
            check_monitors(self.callbacks, ["map", "box_loss", "label_loss"])
        super().check_training(cache)
        if self.code:
            self._try_own_classes(cache)

    def checkpoints(self) -> dict[str, str | None]:
        """By key: the trained networks that may be given."""
        return {"checkpoint": self.checkpoint}

    def model_settings(self) -> list[dict[str, Any]]:
        """vidoubt's settings of each model that the job would train."""
        return [self.ours("model")]

    def plan(self, classes: Sequence[str], model: dict[str, Any]) -> DetectorPlan:
        backbone = self.ours("backbone")
        weights = backbone.pop("weights")
        if weights and _WEIGHTS_FILE.search(weights):
            weights = given_file("backbone.weights", weights)
        return DetectorPlan(
            classes=list(classes), model=model, backbone=backbone, weights=weights, code=self.code
        )

    def _try_own_classes(self, cache: StageCache) -> None:
        models = self.model_settings()
        files = [file for each in self.checkpoints().items() if (file := given_file(*each))]
        for file in files:
            is_act = "stream" in models[0]
            cache.run(describe_detector, checkpoint=file, is_act=is_act, code=self.code)
        for model in [] if files else models:
            plan = self.plan(STAND_IN_CLASSES, model)
            if "backbone" not in self.code:  # A check downloads nothing.
                plan = replace(plan, weights=None)
            cache.run(try_detector, plan=plan, init_from=None)


@dataclass(frozen=True, kw_only=True)
class DetectorConfig(AnyDetectorConfig):
    model: SSDConfig
    trainer: SSDTrainerConfig

    def check_model_choice(self) -> None:
        if "model" in self.code:
            return
        if "context" in self.model:
            raise InputError("Choose a model= that suits the feedback study: this one forecasts.")
        if "spatial_share" in self.model:
            raise InputError("This model= detects actions. Use experiment=action_feedback.")


@dataclass(frozen=True, kw_only=True)
class DetectorPlan:
    """A detector that is yet to be built, as a stage's argument."""

    classes: list[str]
    model: dict[str, Any]
    """vidoubt's keys under `model`. ACT's have a `stream`."""
    backbone: dict[str, Any]
    weights: str | Path | None
    code: Code

    def cache_key(self) -> Any:
        return vars(self)

    def build(self, scale: float = 1, **arguments: Any) -> Detector:
        """Build it, with pretrained weights in its backbone and its anchors scaled by `scale`."""
        model = self.model | {"anchor_sizes": [scale * each for each in self.model["anchor_sizes"]]}
        backbone: Any = self.backbone
        if own := self.code.get("backbone"):
            weights = str(self.weights) if self.weights else None
            backbone = own_part(own, backbone | {"weights": weights}, "backbone")
        elif not self.weights:  # Random weights must all train, at the full rate.
            backbone, model = backbone | {"frozen": []}, model | {"backbone_rate": 1}
        elif model.get("stream") == "flow":  # The first layers know colour, not motion.
            backbone = backbone | {"frozen": []}
        kind = _detector_class(is_act="stream" in model)
        detector = build_network(
            kind, model, self.code, classes=self.classes, backbone=backbone, **arguments
        )
        if self.weights and not own:
            detector.network.backbone.load_pretrained(self.weights)
        return detector


@dataclass(kw_only=True)
class DetectorSource:
    """Gives a job its detector's settings, and then its checkpoint."""

    config: AnyDetectorConfig
    cache: StageCache
    dataset: CameraSet
    given: Path | None
    init_from: Path | None
    settings: dict[str, Any]
    """The settings of the model to train."""
    frames: Callable[[], Path]
    """Gives the archive of frames to train on."""
    prefix: str = "detector"

    @property
    def code(self) -> Code:
        """What `load_network` needs for the checkpoint."""
        return self.config.code

    @cached_property
    def model(self) -> Mapping[str, Any]:
        return self.describe(self.given) if self.given else self.settings

    @cached_property
    def trained_on(self) -> list[int]:
        """The fingerprints of the frames that it has seen before any training by this job."""
        if self.given:
            return self.model["trained_on"]
        tried = self.cache.run(try_detector, plan=self._plan, init_from=self.init_from)
        return read_record(tried / "model.json")["trained_on"]

    def describe(self, checkpoint: Path) -> dict[str, Any]:
        """Its hyperparameters and its `threshold`."""
        described = self.cache.run(
            describe_detector,
            checkpoint=checkpoint,
            is_act="stream" in self.settings,
            code=self.code,
        )
        return read_record(described / "model.json")

    def check_data(self) -> None:
        for split in () if self.given else ("train", "validation"):
            if not self.dataset.videos[split]:
                raise InputError(
                    f"data has no labelled {split} video. Give checkpoint=FILE to skip training, "
                    "or put labelled videos in that split by data.shares or data.sequences."
                )
            for video in self.dataset.videos[split]:
                if not video.read_targets:
                    raise InputError(f"The {split} video {video.name} has no labels.")

    def prepare(self) -> None:
        """Fetch all that training needs, so that what is missing shows before the first job."""
        if not self.given:
            self.cache.run(try_detector, plan=self._plan, init_from=self.init_from)
            self.frames()

    def checkpoint(self, logger: JobLogger) -> Path:
        if self.given:
            return self.given
        training = self.config.training(self.cache, self.init_from)
        logs = TrainingLogs(logger, self.prefix)
        trained = self.cache.run(
            train_detector, frames=self.frames(), plan=self._plan, training=training, logs=logs
        )
        logs.finish(trained, training)
        return trained / "detector.ckpt"

    @property
    def _plan(self) -> DetectorPlan:
        return self.config.plan(self.dataset.classes, self.settings)


def ssd_source(
    config: DetectorConfig, cache: StageCache, dataset: CameraSet, frames: Callable[[], Path]
) -> DetectorSource:
    return DetectorSource(
        config=config,
        cache=cache,
        dataset=dataset,
        given=given_file("checkpoint", config.checkpoint),
        init_from=given_file("init_from", config.init_from),
        settings=config.ours("model"),
        frames=frames,
    )


def try_detector(folder: Path, *, plan: DetectorPlan, init_from: Path | None) -> None:
    """Stage: build the detector, so that bad settings and missing weights show at once."""
    detector = plan.build()
    if init_from:
        detector.init_from(init_from)
    write_record(folder / "model.json", {"trained_on": sorted(detector.trained_on)})


@unkeyed("logs")
def train_detector(
    folder: Path, *, frames: Path, plan: DetectorPlan, training: Training, logs: TrainingLogs
) -> None:
    """Stage: train the SSD, or one stream of ACT."""
    import torch

    from vidoubt.models.base import read_checkpoint

    with _open_data(frames, plan, training) as data:
        has_flow = bool(data.data.videos["train"][0].read_flow)
        torch.manual_seed(training.seed)
        detector = plan.build(
            math.sqrt(math.prod(data.frame_size)) / _SSD_SIDE,
            trained_on=data.fingerprints(),
            **training.factories(),
            **({"knows_stored_flow": has_flow} if "stream" in plan.model else {}),
        )
        if training.init_from:
            before = read_checkpoint(training.init_from)["hyper_parameters"]["anchor_sizes"]
            if before != (after := detector.hparams["anchor_sizes"]):
                sizes = [[round(size, 1) for size in each] for each in (before, after)]
                log.warning("init_from: its anchors of %s pixels become %s.", *sizes)
        training.fit(detector, data, folder=folder, keep={"detector": None}, logs=logs)


def describe_detector(folder: Path, *, checkpoint: Path, is_act: bool, code: Code) -> None:
    """Stage: read a checkpoint's settings. Cached, so that a finished job need not import torch."""
    from vidoubt.models.base import plain

    detector = load_network(_detector_class(is_act=is_act), checkpoint, code)
    record = plain(detector.hparams) | {"threshold": float(detector.threshold)}
    write_record(folder / "model.json", record)


def _detector_class(*, is_act: bool) -> type[Detector]:
    from vidoubt.models.action_detector import ActionDetector
    from vidoubt.models.detector import Detector

    return ActionDetector if is_act else Detector


@contextmanager
def _open_data(
    frames: Path, plan: DetectorPlan, training: Training
) -> Iterator[DetectionDataModule]:
    from vidoubt.training.datamodules import ActionDataModule, DetectionDataModule

    with open_camera_archive(frames) as videos:
        first = videos["train"][0]
        modalities = tuple(first.read(first.numbers[0]))
        dataset = CameraSet(
            classes=plan.classes, modalities=modalities, videos=videos | {"held_out": []}
        )
        if "stream" in plan.model:
            window = {key: plan.model[key] for key in ("frames", "stream")}
            arguments = training.data_arguments("zoom", "key_frames", "validation_frames")
            yield ActionDataModule(dataset, **window, **arguments)
        else:  # The archive has only as many validation frames as were asked for.
            arguments = training.data_arguments("zoom")
            yield DetectionDataModule(dataset, validation_frames=None, **arguments)
