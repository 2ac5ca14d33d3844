"""The feedback studies: train a detector, run the closed loop, and score it.

`LoopStudy` has what the SSD's study shares with ACT's. Each runs the same loop and scoring on the
held-out videos and, for the `val_` scores, on the validation videos.
"""

import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from vidoubt.boxes.merging import NMS
from vidoubt.camera.budget import worst_error
from vidoubt.data.footage.records import CameraSet
from vidoubt.data.records import SPLITS
from vidoubt.errors import InputError
from vidoubt.models.placement import DETECTOR_PLACEMENTS, check_uncertainty
from vidoubt.report.job import Job, Metrics
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.checks import check_meta, check_part
from vidoubt.studies.config import Idle
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.device import Device
from vidoubt.studies.feedback.config import FeedbackConfig, LoopConfig
from vidoubt.studies.feedback.detectors import SSD, OwnDetector, OwnSource
from vidoubt.studies.feedback.evaluation import Scoring, score_loop
from vidoubt.studies.feedback.network import DetectorSource, ssd_source
from vidoubt.studies.feedback.outcome import FeedbackOutcome, LoopOutcome
from vidoubt.studies.feedback.prepare import prepare_frames
from vidoubt.studies.feedback.quality import collect_detections, fit_quality, try_quality
from vidoubt.studies.feedback.rollout import Camera, Films, close_loop
from vidoubt.studies.feedback.steering import (
    POLICY,
    Steering,
    check_bandwidths,
    check_own_keys,
    try_camera,
)
from vidoubt.studies.feedback.targets import read_targets
from vidoubt.studies.leaks import compare_videos, count_seen, refuse_seen
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.study import Direction, Study
from vidoubt.studies.training import given_file

if TYPE_CHECKING:
    from vidoubt.report.page import Content

log = logging.getLogger(__name__)

_SAMPLING = {"model": ["dropout", "trials"], "moments": ["dropout"], "data": ["trials"], "none": []}
_QUALITY_POLICY = {"_target_": POLICY, "name": "confidence", "th_conf": 0.2}
_QUALITY_FOLDS = 4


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
        config = self.config
        return DataSource(config.data, config.limit.videos, config.limit.frames, config.launch)

    @cached_property
    def device(self) -> Device | None:
        return self.config.device(self.cache)

    def idle_keys(self) -> list[Idle]:
        return [*self.config.idle_keys(), *self._steering.idle_keys(), *self.data.idle_keys()]

    @classmethod
    def sweep_settings(cls, jobs: Sequence[Self]) -> dict[str, str]:
        """Check the keys that only the whole sweep can judge, and give all jobs one uncertainty."""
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
                f"The checkpoint knows the classes {model['classes']}, but the labels also have "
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


class Feedback(LoopStudy[FeedbackConfig]):
    """The feedback imager with the SSD, or with the user's own detector."""

    name = "feedback"
    schema = FeedbackConfig
    outcome = FeedbackOutcome

    @cached_property
    def device(self) -> Device | None:
        return None if self.config.detector else super().device

    def check_settings(self) -> None:
        config = self.config
        if config.detector is not None:
            if config.checkpoint:
                raise InputError("detector takes the place of checkpoint. Give one of the two.")
            self.cache.run(check_part, node=config.detector, key="detector", supplied=[])
        if config.policy["name"] == "learned":  # Or a wrong key would show only after training.
            self.cache.run(check_meta, key="quality.meta", meta=config.quality["meta"])
        super().check_settings()

    def check_data(self) -> None:
        validation = self._dataset.videos["validation"]
        is_learnable = validation and all(video.read_targets for video in validation)
        if self._learns_quality and not is_learnable:
            raise InputError(
                "policy=learned learns from labelled validation videos, and data has none. Give "
                "quality.file=FILE from an earlier job, or use policy=confidence."
            )
        super().check_data()

    def prepare(self) -> None:
        super().prepare()
        if self._given_quality:
            self.cache.run(try_quality, quality=self._given_quality)

    def run(self, logger: JobLogger) -> FeedbackOutcome:
        detector, model = self._detector(logger)
        quality = self._fit_quality(detector) if self._learns_quality else self._given_quality
        results = []
        for split in self._splits:
            loop = self.cache.run(
                close_loop,
                data=split.data,
                split=split.name,
                detector=detector,
                camera=self._camera,
                quality=self._quality_by_video(split, detector, quality) if quality else {},
                films=split.films,
            )
            scores = self.cache.run(
                score_loop,
                targets=split.targets,
                loop=loop,
                scoring=self._scoring(model["classes"], model["threshold"]),
                sort=self.config.host["sort"],
            )
            results.append(Scored(loop, scores))
        return FeedbackOutcome(
            checkpoint=str(detector.checkpoint) if isinstance(detector, SSD) else None,
            quality=quality,
            tracks=read_table(results[0].scores / "tracks.parquet"),
            **self._findings(results),
        )

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        from vidoubt.studies.feedback.report import compose

        return compose(name, jobs)

    @cached_property
    def _sources(self) -> list[DetectorSource | OwnSource]:
        if (config := self.config).detector:
            return [OwnSource(config.detector, self.cache)]
        source = ssd_source(config, self.cache, self._dataset, self._training_frames)
        check_uncertainty(DETECTOR_PLACEMENTS, config.method, config.dropout, source.model)
        return [source]

    def _detector(self, logger: JobLogger) -> tuple[SSD | OwnDetector, Mapping[str, Any]]:
        """Give the detector for the loop's stages, and its settings."""
        config, (source,) = self.config, self._sources
        nms = NMS(**config.suppression)
        if isinstance(source, OwnSource):
            return OwnDetector(source.node, nms), source.model
        checkpoint, model = self._trained(source, logger)
        merging = {"merge": config.merge, "cluster_iou": config.cluster_iou}
        return SSD(checkpoint, source.code, self._sampling() | merging, nms), model

    def _training_frames(self) -> Path:
        trainer = self.config.trainer
        prepared = self.cache.run(
            prepare_frames,
            data=self._data_apart,
            frame_step=trainer["frame_step"],
            validation_frames=trainer["validation_frames"],
        )
        return prepared / "frames.h5"

    @cached_property
    def _given_quality(self) -> Path | None:
        return given_file("quality.file", self.config.quality["file"])

    @property
    def _learns_quality(self) -> bool:
        return not self._given_quality and self.config.policy["name"] == "learned"

    @property
    def _reads_validation(self) -> bool:
        return self._has_validation or self._learns_quality

    def _fit_quality(self, detector: SSD | OwnDetector, without: Sequence[str] = ()) -> Path:
        config = self.config
        collected = self.cache.run(
            collect_detections,
            data=self._data_apart,
            detector=detector,
            camera=self._camera._replace(policy=_QUALITY_POLICY, mbps=None),
            frames=config.quality["frames"],
            min_iou=config.host["min_iou"],
        )
        fitted = self.cache.run(
            fit_quality,
            collected=collected,
            without=without,
            meta=config.quality["meta"],
            seed=config.seed,
            about=detector.identity(),
        )
        return fitted / "quality.npz"

    def _quality_by_video(
        self, split: Split, detector: SSD | OwnDetector, quality: Path
    ) -> dict[str, Path]:
        """Cross-fit the validation videos, so that none is rated by a model that learned on it."""
        videos = read_table(split.targets / "frames.parquet", ["video", "unit"]).drop_duplicates()
        models = dict.fromkeys(videos["video"], quality)
        if split.name == "held_out":
            return models
        if not self._learns_quality:
            log.info("If quality.file learned from the validation videos, val_ scores flatter it.")
            return models
        folds = videos["unit"].factorize()[0] % _QUALITY_FOLDS
        for names in videos["video"].groupby(folds).agg(list):
            try:
                models |= dict.fromkeys(names, self._fit_quality(detector, without=names))
            except InputError:
                log.warning(
                    "The val_ scores flatter policy=learned: it has too little to learn from "
                    "without the validation video %s, so it is scored where it learned.",
                    names[0],
                )
        return models
