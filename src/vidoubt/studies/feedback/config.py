"""The structured configs of the closed loop, and of the study that runs it with the SSD."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from annotated_types import Ge
from pydantic import with_config

from vidoubt.bounds import Count, Fraction, Natural, NonNegative, OpenFraction, Positive
from vidoubt.studies.config import Idle, Node
from vidoubt.studies.feedback.network import AnyDetectorConfig, DetectorConfig, Placement

Modality = Literal["rgb", "thermal"]

_USUAL_SAMPLES = 40


class NMSConfig(TypedDict):
    score_floor: OpenFraction
    nms_iou: Fraction
    most: Count


@with_config(extra="allow")
class SensorConfig(TypedDict):
    """Other keys are the arguments of a user's class."""

    _target_: str
    spatial: bool
    n_spatial: Count
    temporal: bool
    n_temporal: Count
    alternate: bool
    modality: Modality | None


@with_config(extra="allow")
class PolicyConfig(TypedDict):
    """Other keys are the arguments of a user's class, which may also have any `name`."""

    _target_: str
    name: str | None
    modality: Modality | None
    th_conf: Fraction
    th_low: Fraction
    th_high: Fraction
    th_worth: Positive
    thrift: NonNegative
    mbps: Positive | None
    scale: Literal["frame", "classes"]


class RegionsConfig(TypedDict):
    margin: NonNegative
    max_misses: Natural
    min_iou: OpenFraction


class HostConfig(TypedDict):
    threshold: Fraction | None
    min_iou: OpenFraction
    ap_rule: Literal["trapezoid", "voc"]


class FilmConfig(TypedDict):
    videos: Natural
    frames: Count


@dataclass(frozen=True, kw_only=True)
class LoopConfig(AnyDetectorConfig):
    """The keys of `conf/common/loop.yaml`."""

    uncertainty: Literal["auto", "model", "moments", "data", "none"]
    trials: Count | None
    dropout: str
    suppression: NMSConfig
    noise: Fraction
    sensor: SensorConfig
    policy: PolicyConfig
    regions: RegionsConfig
    host: HostConfig
    film: FilmConfig
    val_scores: bool

    @property
    def method(self) -> str:
        """`uncertainty`, where auto takes one pass unless a setting asks for MC dropout samples."""
        automatic = "model" if self._needs_samples else "moments"
        return automatic if self.uncertainty == "auto" else self.uncertainty

    @property
    def samples(self) -> int:
        return self.trials or _USUAL_SAMPLES

    @property
    def _needs_samples(self) -> bool:
        return bool(self.trials) or self.dropout not in ("backbone", "temporal")

    def idle_keys(self) -> list[Idle]:
        """`Steering` lists those of the policy and the sensor."""
        method, sampling = self.method, "trials merge cluster_iou"
        return [
            Idle(method in ("moments", "none"), sampling, "as one pass is made", "uncertainty"),
            Idle(
                self.dropout == "none" and method != "data",
                sampling,
                "with dropout=none",
                "dropout",
            ),
            Idle(method in ("data", "none"), "dropout", "with this uncertainty", "uncertainty"),
            Idle(not self.film["videos"], "film.frames", "with film.videos=0", "film.videos"),
        ]


class SortConfig(TypedDict):
    min_iou: OpenFraction
    min_hits: Natural
    max_misses: Natural


class TrackingHostConfig(HostConfig):
    sort: SortConfig


class QualityConfig(TypedDict):
    file: str | None
    frames: Annotated[int, Ge(4)]
    meta: Node


@dataclass(frozen=True, kw_only=True)
class FeedbackConfig(DetectorConfig, LoopConfig):
    dropout: Placement
    host: TrackingHostConfig
    detector: Node | None
    merge: Literal["anchor", "cluster"]
    cluster_iou: Fraction
    quality: QualityConfig

    @property
    def _needs_samples(self) -> bool:
        return super()._needs_samples or self.merge == "cluster"

    def idle_keys(self) -> list[Idle]:
        is_own, learning = bool(self.detector), "quality.frames quality.meta"
        sampling = "uncertainty dropout trials merge cluster_iou trainer"
        return [
            Idle(is_own, sampling, "with your own detector"),
            *self.training_idle_keys(is_trained=not (is_own or self.checkpoint)),
            *super().idle_keys(),
            Idle(self.merge == "anchor", "cluster_iou", "with merge=anchor", "merge"),
            Idle(self.policy["name"] != "learned", learning, "without policy=learned"),
            Idle(bool(self.quality["file"]), learning, "as quality.file is given"),
        ]
