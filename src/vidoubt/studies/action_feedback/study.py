"""The feedback imager with ACT. Each stream is a network of its own, so fusing trains nothing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from vidoubt.errors import InputError
from vidoubt.models.placement import (
    ACT_PLACEMENTS,
    APART,
    STREAMS,
    check_fusion,
    check_uncertainty,
    sampled_placements,
)
from vidoubt.report.job import Job
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.action_feedback.config import ActionConfig
from vidoubt.studies.action_feedback.loop import close_action_loop
from vidoubt.studies.action_feedback.network import act_source
from vidoubt.studies.action_feedback.prepare import prepare_clips, try_stored_flow
from vidoubt.studies.action_feedback.score import score_actions
from vidoubt.studies.feedback.chain import LoopStudy
from vidoubt.studies.feedback.network import DetectorSource
from vidoubt.studies.feedback.outcome import ActionOutcome
from vidoubt.studies.logger import JobLogger

if TYPE_CHECKING:
    from vidoubt.report.page import Content

_USUAL_FLOW_FOLDER = "FlowBrox04"


class ActionFeedback(LoopStudy[ActionConfig]):
    name = "action_feedback"
    schema = ActionConfig
    outcome = ActionOutcome

    def check_settings(self) -> None:
        super().check_settings()
        if self.config.policy["name"] == "learned":
            raise InputError("policy=learned rates an SSD's detections. Use policy=thrifty.")
        if self.config.dropout == APART and self.config.policy["mbps"]:
            raise InputError("policy.mbps needs one set of regions, and dropout=apart has two.")

    def check_data(self) -> None:
        super().check_data()
        if self._sensor["modalities"] != ["rgb"]:
            raise InputError(
                "The action detector reads rgb frames alone, with no modality control."
            )

    def prepare(self) -> None:
        if folder := self._flow_folder:
            self.cache.run(try_stored_flow, data=self.data, flow_folder=folder)
        super().prepare()

    def run(self, logger: JobLogger) -> ActionOutcome:
        config, checkpoints, models = self.config, {}, []
        for stream, detector in zip(STREAMS[config.stream], self._detectors, strict=True):
            checkpoints[stream], model = self._trained(detector, logger)
            models.append(model)
        # Stored flow shows whole, clean frames, which only an open loop's host has seen.
        is_open = config.policy["name"] == "none" and not config.noise
        folder = self._flow_folder if is_open and models[-1]["knows_stored_flow"] else None
        loop = self.cache.run(
            close_action_loop,
            **self._watching(),
            **self._steering(),
            rgb=checkpoints.get("rgb"),
            flow=checkpoints.get("flow"),
            flow_folder=folder,
            tubelet_iou=config.tubelet_iou,
            tubes={**config.tubes},
        )
        threshold = fmean(model["threshold"] for model in models)
        scored = self._score(score_actions, loop, models[0]["classes"], threshold)
        findings = self._findings(loop, scored)
        findings["metrics"] |= read_record(loop / "costs.json")
        paths = {stream: str(checkpoint) for stream, checkpoint in checkpoints.items()}
        return ActionOutcome(
            checkpoint=paths.get("rgb"),
            flow_checkpoint=paths.get("flow"),
            flow=("stored images" if folder else "DIS") if "flow" in paths else None,
            tubes=read_table(scored / "tubes.parquet"),
            stills=read_table(loop / "stills.parquet"),
            **findings,
        )

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        from vidoubt.studies.feedback.report import compose_actions

        return compose_actions(name, jobs)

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

    def _open_detectors(self) -> list[DetectorSource]:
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
