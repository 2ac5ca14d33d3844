"""The feedback imager with the SSD, or with the user's own detector."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidoubt.boxes.merging import NMS
from vidoubt.errors import InputError
from vidoubt.models.placement import DETECTOR_PLACEMENTS, check_uncertainty
from vidoubt.report.job import Job
from vidoubt.store.formats import read_table
from vidoubt.studies.checks import check_meta, check_part
from vidoubt.studies.device import Device
from vidoubt.studies.feedback.config import FeedbackConfig
from vidoubt.studies.feedback.detectors import SSD, OwnDetector, OwnSource
from vidoubt.studies.feedback.evaluation import score_loop
from vidoubt.studies.feedback.loop_study import LoopStudy, Scored, Split
from vidoubt.studies.feedback.network import DetectorSource, ssd_source
from vidoubt.studies.feedback.outcome import FeedbackOutcome
from vidoubt.studies.feedback.prepare import prepare_frames
from vidoubt.studies.feedback.quality import collect_detections, fit_quality, try_quality
from vidoubt.studies.feedback.rollout import close_loop
from vidoubt.studies.feedback.steering import (
    POLICY,
)
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.network_config import given_file

if TYPE_CHECKING:
    from vidoubt.report.page import Content

log = logging.getLogger(__name__)

_QUALITY_POLICY = {"_target_": POLICY, "name": "confidence", "th_conf": 0.2}
_QUALITY_FOLDS = 4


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
