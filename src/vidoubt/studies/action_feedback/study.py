"""The feedback imager with ACT. Each stream is a network of its own, so fusing trains nothing."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from vidoubt.boxes.merging import NMS
from vidoubt.errors import InputError
from vidoubt.models.placement import (
    ACT_PLACEMENTS,
    APART,
    STREAMS,
    check_fusion,
    check_uncertainty,
    sampled_placements,
)
from vidoubt.report.job import Job, Metrics
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.action_feedback.config import ActionConfig
from vidoubt.studies.action_feedback.evaluation import score_actions
from vidoubt.studies.action_feedback.network import act_source
from vidoubt.studies.action_feedback.outcome import ActionOutcome
from vidoubt.studies.action_feedback.prepare import prepare_clips, try_stored_flow
from vidoubt.studies.action_feedback.rollout import close_action_loop
from vidoubt.studies.feedback.loop_study import LoopStudy, Scored, Split
from vidoubt.studies.feedback.network import DetectorSource
from vidoubt.studies.logger import JobLogger

if TYPE_CHECKING:
    from vidoubt.report.page import Content

_USUAL_FLOW_FOLDER = "FlowBrox04"


class ActionFeedback(LoopStudy[ActionConfig]):
    name = "action_feedback"
    schema = ActionConfig
    outcome = ActionOutcome

    def check_settings(self) -> None:
        if self.config.policy["name"] == "learned":
            raise InputError("policy=learned rates an SSD's detections. Use policy=thrifty.")
        if self.config.dropout == APART and self.config.policy["mbps"]:
            raise InputError("policy.mbps needs one set of regions, and dropout=apart has two.")
        super().check_settings()

    def check_data(self) -> None:
        super().check_data()
        if self._steering.modalities(self._dataset.modalities) != ["rgb"]:
            raise InputError(
                "The action detector reads rgb frames alone, with no modality control."
            )

    def prepare(self) -> None:
        if folder := self._flow_folder:
            for split in self._splits:
                self.cache.run(
                    try_stored_flow, data=split.data, split=split.name, flow_folder=folder
                )
        super().prepare()

    def run(self, logger: JobLogger) -> ActionOutcome:
        config, checkpoints, models = self.config, {}, []
        for stream, detector in zip(STREAMS[config.stream], self._sources, strict=True):
            checkpoints[stream], model = self._trained(detector, logger)
            models.append(model)
        # Stored flow shows whole, clean frames, which only an open loop's host has seen.
        is_open = self._steering.is_open_loop and not config.noise
        folder = self._flow_folder if is_open and models[-1]["knows_stored_flow"] else None
        scoring = self._scoring(models[0]["classes"], fmean(each["threshold"] for each in models))
        results = []
        for split in self._splits:
            loop = self.cache.run(
                close_action_loop,
                data=split.data,
                split=split.name,
                checkpoints=list(checkpoints.values()),
                code=config.code,
                flow_folder=folder,
                sampling=self._sampling(),
                nms=NMS(**config.suppression),
                tubelet_iou=config.tubelet_iou,
                tubes=config.tubes,
                camera=self._camera,
                films=split.films,
            )
            scores = self.cache.run(
                score_actions, targets=split.targets, loop=loop, scoring=scoring
            )
            results.append(Scored(loop, scores))
        paths = {stream: str(checkpoint) for stream, checkpoint in checkpoints.items()}
        return ActionOutcome(
            checkpoint=paths.get("rgb"),
            flow_checkpoint=paths.get("flow"),
            flow=("stored images" if folder else "DIS") if "flow" in paths else None,
            tubes=read_table(results[0].scores / "tubes.parquet"),
            stills=read_table(results[0].loop / "stills.parquet"),
            **self._findings(results),
        )

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        from vidoubt.studies.action_feedback.report import compose

        return compose(name, jobs)

    @property
    def _flow_folder(self) -> Path | None:
        """Where the data has stored flow, if this job has a use for it."""
        root, name = self.config.data.get("root"), self.config.flow_folder
        if not (root and name and "flow" in STREAMS[self.config.stream]):
            return None
        folder = Path(str(root)).expanduser() / Path(name).expanduser()
        if not folder.is_dir() and name != _USUAL_FLOW_FOLDER:
            raise InputError(f"flow_folder: {folder} is not a folder.")
        return folder if folder.is_dir() else None

    def _metrics(self, split: Split, scored: Scored) -> Metrics:
        return super()._metrics(split, scored) | read_record(scored.loop / "costs.json")

    @cached_property
    def _sources(self) -> list[DetectorSource]:
        config = self.config
        sources = [
            act_source(
                config, self.cache, self._dataset, each, partial(self._training_frames, each)
            )
            for each in STREAMS[config.stream]
        ]
        for source in sources:
            for placement in sampled_placements(config.dropout):
                check_uncertainty(ACT_PLACEMENTS, config.method, placement, source.model)
        if sources[0].given:
            check_fusion([source.model for source in sources])
        return sources

    def _training_frames(self, stream: str) -> Path:
        prepared = self.cache.run(
            prepare_clips,
            data=self._data_apart,
            stored_frames=self.config.trainer["stored_frames"],
            flow_folder=self._flow_folder if stream == "flow" else None,
        )
        return prepared / "frames.h5"
