"""The feedback imager with the SSD, or with the user's own detector."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidoubt.errors import InputError
from vidoubt.models.placement import DETECTOR_PLACEMENTS, check_uncertainty
from vidoubt.report.job import Job
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.checks import check_meta, check_part
from vidoubt.studies.feedback.chain import LoopStudy
from vidoubt.studies.feedback.config import FeedbackConfig
from vidoubt.studies.feedback.loop import close_loop
from vidoubt.studies.feedback.network import DetectorSource, ssd_source
from vidoubt.studies.feedback.observing import describe_own
from vidoubt.studies.feedback.outcome import FeedbackOutcome
from vidoubt.studies.feedback.prepare import prepare_footage
from vidoubt.studies.feedback.quality import fit_quality, try_quality
from vidoubt.studies.feedback.score import score_loop
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.training import given_file

if TYPE_CHECKING:
    from vidoubt.report.page import Content


class Feedback(LoopStudy[FeedbackConfig]):
    name = "feedback"
    schema = FeedbackConfig
    outcome = FeedbackOutcome

    def check_settings(self) -> None:
        super().check_settings()
        config = self.config
        if config.detector is not None:
            if config.checkpoint:
                raise InputError("detector takes the place of checkpoint. Give one of the two.")
            self.cache.run(check_part, node=config.detector, key="detector", supplied=[])
        if config.policy["name"] == "learned":  # Or a wrong key would show only after training.
            self.cache.run(check_meta, key="quality.meta", meta=config.quality["meta"])

    def check_data(self) -> None:
        super().check_data()
        validation = self._dataset.videos["validation"]
        is_learnable = validation and all(video.read_targets for video in validation)
        if self._learns_quality and not is_learnable:
            raise InputError(
                "policy=learned learns from labelled validation videos, and data has none. Give "
                "quality.file=FILE from an earlier job, or use policy=confidence."
            )

    def prepare(self) -> None:
        super().prepare()
        if self.config.detector:
            self._own_model(self.config.detector)
        if self._given_quality:
            self.cache.run(try_quality, quality=self._given_quality)

    def run(self, logger: JobLogger) -> FeedbackOutcome:
        config, checkpoint = self.config, None
        watching = self._watching(merge=config.merge, cluster_iou=config.cluster_iou)
        if config.detector:
            model = self._own_model(config.detector)
            watching |= {"detector": config.detector, "observer": {}}
        else:
            checkpoint, model = self._trained(self._detectors[0], logger)
            watching["detector"] = checkpoint
        quality = self._quality(watching)
        loop = self.cache.run(close_loop, **watching, **self._steering(), quality=quality)
        scored = self._score(score_loop, loop, model["classes"], model["threshold"])
        return FeedbackOutcome(
            checkpoint=str(checkpoint) if checkpoint else None,
            quality=quality,
            tracks=read_table(scored / "tracks.parquet"),
            **self._findings(loop, scored),
        )

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        from vidoubt.studies.feedback.report import compose

        return compose(name, jobs)

    @cached_property
    def _given_quality(self) -> Path | None:
        return given_file("quality.file", self.config.quality["file"])

    @property
    def _learns_quality(self) -> bool:
        return not self._given_quality and self.config.policy["name"] == "learned"

    def _quality(self, watching: dict[str, Any]) -> Path | None:
        if not self._learns_quality:
            return self._given_quality
        config, watching = self.config, watching | {"data": self._data_apart}
        fitted = self.cache.run(
            fit_quality,
            **watching,
            frames=config.quality["frames"],
            meta=config.quality["meta"],
            min_iou=config.host["min_iou"],
        )
        return fitted / "quality.npz"

    def _own_model(self, detector: dict[str, Any]) -> dict[str, Any]:
        model = read_record(self.cache.run(describe_own, detector=detector) / "model.json")
        self._check_suits(self._held_out, model)
        return model

    def _open_detectors(self) -> list[DetectorSource]:
        if (config := self.config).detector:
            return []
        source = ssd_source(config, self.cache, self._dataset, self._training_frames)
        check_uncertainty(DETECTOR_PLACEMENTS, config.method, config.dropout, source.model)
        return [source]

    def _training_frames(self) -> Path:
        trainer = self.config.trainer
        prepared = self.cache.run(
            prepare_footage,
            data=self._data_apart,
            frame_step=trainer["frame_step"],
            validation_frames=trainer["validation_frames"],
        )
        return prepared / "frames.h5"
