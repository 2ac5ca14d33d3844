"""What the two feedback studies share: train a detector, run the closed loop, and score it.

Each runs the same loop and scoring on the held-out videos and, for the `val_` scores, on the
validation videos.
"""

import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from vidoubt.camera.budget import worst_error
from vidoubt.data.footage.records import CameraSet
from vidoubt.data.records import SPLITS
from vidoubt.errors import InputError
from vidoubt.report.job import Metrics
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.config import Idle
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.device import Device
from vidoubt.studies.feedback.config import LoopConfig
from vidoubt.studies.feedback.detectors import OwnSource
from vidoubt.studies.feedback.evaluation import Scoring
from vidoubt.studies.feedback.network import DetectorSource
from vidoubt.studies.feedback.outcome import LoopOutcome
from vidoubt.studies.feedback.rollout import Camera, Films
from vidoubt.studies.feedback.steering import (
    Steering,
    check_bandwidths,
    check_own_keys,
    check_policy_names,
    try_camera,
)
from vidoubt.studies.feedback.targets import read_targets
from vidoubt.studies.leaks import compare_videos, count_seen, refuse_seen
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.study import Direction, Study

if TYPE_CHECKING:
    pass

log = logging.getLogger(__name__)

_SAMPLING = {"model": ["dropout", "trials"], "moments": ["dropout"], "data": ["trials"], "none": []}


class Split(NamedTuple):
    """The videos that one loop runs on."""

    name: str
    data: DataSource
    targets: Path
    films: Films


class Scored(NamedTuple):
    """The folders of a split's two stages."""

    loop: Path
    scores: Path


class LoopStudy[Config: LoopConfig](Study[Config]):
    objectives: ClassVar[dict[str, Direction]] = {
        **dict.fromkeys(("val_map", "val_ap_*", "val_sampled_map", "val_video_map_*"), "maximize"),
        **dict.fromkeys(("val_mota", "val_hota", "val_idf1", "val_*_auroc", "val_tp"), "maximize"),
        **dict.fromkeys(("val_mbps", "val_mbps_error", "val_fp", "val_fn"), "minimize"),
        **dict.fromkeys(("val_switches", "val_track_fp", "val_track_fn"), "minimize"),
    }

    @cached_property
    def data(self) -> DataSource:
        return DataSource.of(self.config, self.config.data)

    @cached_property
    def device(self) -> Device | None:
        return self.config.device(self.cache)

    def idle_keys(self) -> list[Idle]:
        return [*self.config.idle_keys(), *self._steering.idle_keys(), *self.data.idle_keys()]

    @classmethod
    def sweep_settings(cls, jobs: Sequence[Self]) -> dict[str, str]:
        """Check the keys that only the whole sweep can judge, and give all jobs one uncertainty."""
        check_policy_names([job._steering for job in jobs])
        check_own_keys([job._steering.policy for job in jobs])
        check_own_keys([job._steering.sensor for job in jobs])
        # One pass beside MC dropout samples would pass for an effect of the swept key.
        methods = {job.config.method for job in jobs if job.config.uncertainty == "auto"}
        return {"uncertainty": "model"} if len(methods) > 1 else {}

    def check_settings(self) -> None:
        self.config.check_training(self.cache)
        self._steering.check_settings()
        if self.config.objective and not self.config.val_scores:
            raise InputError("objective is a validation score, so it needs val_scores=true.")
        if self._steering.has_own_part:
            self.cache.run(try_camera, camera=self._camera, data=self.data)

    def check_data(self) -> None:
        camera = self._camera
        for source in self._sources:
            source.check_data()
        if self.config.objective and not self._has_validation:
            raise InputError("objective needs labelled validation videos, and data has none.")
        if mbps := camera.mbps:
            for split in self._splits:
                frames = split.targets / "frames.parquet"
                self.cache.run(check_bandwidths, camera=camera, mbps=mbps, frames=frames)

    def prepare(self) -> None:
        held_out, *_ = self._splits
        for source in self._sources:
            source.prepare()
            if source.given:
                self._check_suits(held_out, source.model)
            elif source.init_from:
                for video, prints in _fingerprints(held_out):
                    refuse_seen(f"init_from {source.init_from}", source.trained_on, video, prints)

    def media(self, outcome: LoopOutcome) -> dict[str, Any]:
        from vidoubt.studies.feedback.report import media

        return media(outcome)

    @property
    @abstractmethod
    def _sources(self) -> Sequence[DetectorSource | OwnSource]: ...

    @property
    def _reads_validation(self) -> bool:
        return self._has_validation

    @property
    def _has_validation(self) -> bool:
        videos = self._dataset.videos["validation"]
        return self.config.val_scores and any(video.read_targets for video in videos)

    @cached_property
    def _dataset(self) -> CameraSet:
        dataset: CameraSet = self.data.open(CameraSet)
        if not dataset.videos["held_out"]:
            raise InputError("data has no held_out video. Give more, or change data.shares.")
        return dataset

    @cached_property
    def _steering(self) -> Steering:
        return Steering(self.config, self.cache)

    @cached_property
    def _camera(self) -> Camera:
        return self._steering.camera(self._dataset.modalities)

    @cached_property
    def _compared(self) -> Path:
        """Look for copies and neighbours among the splits that this job uses."""
        splits = ["validation", "held_out"] if self._reads_validation else ["held_out"]
        model: Mapping[str, Any] = self.config.model
        return self.cache.run(
            compare_videos,
            data=self.data,
            splits=splits if all(each.given for each in self._sources) else [*SPLITS],
            least_run=model.get("frames", 1),
            by_content=self.config.compare_frames,
        )

    @property
    def _data_apart(self) -> DataSource:
        """The data, less the frames at which one split borders on a later one."""
        return self.data.without(read_record(self._compared / "borders.json")["dropped"])

    @cached_property
    def _splits(self) -> list[Split]:
        """The held-out split, and the validation split if it can be scored fairly."""

        def read(name: str, data: DataSource, places: str, films: Films) -> Split:
            targets = self.cache.run(
                read_targets, data=data, split=name, places=self._compared / places
            )
            return Split(name, data, targets, films)

        held_out = read("held_out", self.data, "places.parquet", Films(**self.config.film))
        if not self._has_validation:
            return [held_out]
        validation = read("validation", self._data_apart, "validation_places.parquet", Films())
        for source in self._sources:
            if fault := self._unsuited(validation, source):
                if self.config.objective:
                    raise InputError(f"objective cannot be scored: {fault}.")
                log.warning("This job has no val_ scores: %s.", fault)
                return [held_out]
        return [held_out, validation]

    def _unsuited(self, validation: Split, source: DetectorSource | OwnSource) -> str | None:
        """Say why a detector from elsewhere cannot be scored on the validation videos, if so."""
        if source.given and (unknown := self._unknown_classes(validation, source.model)):
            return f"the detector lacks the classes {unknown} of the validation videos"
        if source.given or source.init_from:
            for video, prints in _fingerprints(validation):
                if count_seen(source.trained_on, prints):
                    return f"the detector was trained on the validation video {video}"
        return None

    def _check_suits(self, held_out: Split, model: Mapping[str, Any]) -> None:
        if unknown := self._unknown_classes(held_out, model):
            raise InputError(
                f"The detector knows the classes {model['classes']}, but the labels also have "
                f"{unknown}. Leave those out of data.classes, or train on them."
            )
        for video, prints in _fingerprints(held_out):
            refuse_seen("The detector", model["trained_on"], video, prints)

    def _unknown_classes(self, split: Split, model: Mapping[str, Any]) -> list[str]:
        labels = read_table(split.targets / "targets.parquet", ["label"])["label"].unique()
        return sorted({self._dataset.classes[label] for label in labels} - set(model["classes"]))

    def _trained(self, source: DetectorSource, logger: JobLogger) -> tuple[Path, dict[str, Any]]:
        """Train the detector unless it is given, and return its checkpoint and its settings."""
        checkpoint = source.checkpoint(logger)
        model = source.describe(checkpoint)
        self._check_suits(self._splits[0], model)
        return checkpoint, model

    def _sampling(self) -> dict[str, Any]:
        """Give those of the observer's keywords that it reads, so that jobs alike share a loop."""
        config = self.config
        values = {"dropout": config.dropout, "trials": config.samples}
        reads = {name: values[name] for name in _SAMPLING[config.method]}
        return {"uncertainty": config.method, **reads, **(self.device or {})}

    def _scoring(self, classes: list[str], threshold: float) -> Scoring:
        """`classes` are the detector's, and `threshold` its best on validation frames."""
        host = self.config.host
        return Scoring(
            classes=list(self._dataset.classes),
            detector_classes=classes,
            threshold=threshold if host["threshold"] is None else host["threshold"],
            ap_rule=host["ap_rule"],
            min_iou=host["min_iou"],
        )

    def _metrics(self, split: Split, scored: Scored) -> Metrics:
        metrics = read_record(scored.scores / "metrics.json")
        if mbps := self._steering.mbps:
            frames = read_table(split.targets / "frames.parquet", ["run", "fps"])
            frames["bits"] = read_table(scored.loop / "sent.parquet")["bits"]
            period = self._camera.sensor.get("temporal", 1)
            metrics["mbps_error"] = worst_error(frames, mbps, period)
        return metrics

    def _findings(self, results: Sequence[Scored]) -> dict[str, Any]:
        """Give the fields that both studies' outcomes have, from the result of each split."""
        metrics: Metrics = {}
        for split, scored, prefix in zip(self._splits, results, ["", "val_"], strict=False):
            metrics |= {prefix + key: each for key, each in self._metrics(split, scored).items()}
        host, (loop, scores) = self.config.host, results[0]
        filmed = self._dataset.videos["held_out"][: self.config.film["videos"]]
        return {
            "metrics": metrics,
            "policy": self._steering.label,
            "ap_rule": f"{host['ap_rule']} AP at IoU {host['min_iou']}",
            "films": {video.name: loop / f"sent_{i}.mp4" for i, video in enumerate(filmed)},
            **{name: read_table(scores / f"{name}.parquet") for name in ("replicates", "timeline")},
        }


def _fingerprints(split: Split) -> list[tuple[str, list[int]]]:
    """List the frames' fingerprints, for each labelled video and modality."""
    frames = read_table(split.targets / "frames.parquet").query("is_labelled")
    return [
        (str(video), prints.tolist())
        for video, rows in frames.groupby("video")
        for _, prints in rows.filter(like="_print").items()
    ]
