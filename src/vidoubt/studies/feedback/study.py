"""The feedback imager with the SSD."""

from typing import Any

from vidoubt.models.placement import DETECTOR_PLACEMENTS, check_uncertainty
from vidoubt.report.feedback.outcome import FeedbackOutcome
from vidoubt.store.formats import read_table
from vidoubt.studies.feedback.chain import LoopStudy
from vidoubt.studies.feedback.detector import DetectorSource, Recipe
from vidoubt.studies.feedback.settings import check_settings
from vidoubt.studies.networks import EpochLogger
from vidoubt.studies.settings import given_file


class Feedback(LoopStudy):
    def __init__(self, config: dict[str, Any]) -> None:
        check_settings(config)
        super().__init__(config)

    def run(self, on_epoch: EpochLogger) -> FeedbackOutcome:
        checkpoint, model = self._trained(self._detectors[0], on_epoch)
        stage = f"{__package__}.loop.close_loop"
        loop = self._loop(stage, ["merge", "cluster_iou"], self._data.files, checkpoint=checkpoint)
        stage = f"{__package__}.score.score_loop"
        scored = self._score(stage, loop, model["classes"], model["threshold"])
        return FeedbackOutcome(
            checkpoint=str(checkpoint.path),
            tracks=read_table(scored / "tracks.parquet"),
            **self._findings(loop, scored),
        )

    def _open_detectors(self) -> list[DetectorSource]:
        config = self._config
        recipe = Recipe(
            prepare=f"{__package__}.prepare.prepare_footage",
            train=f"{__package__}.train.train_detector",
            describe=f"{__package__}.given.describe_detector",
            preparation={
                key: config["trainer"][key] for key in ("frame_step", "validation_frames")
            },
            model=config["model"],
            files=self._data.files,
        )
        given = given_file("checkpoint", config["checkpoint"])
        source = DetectorSource(config, self._data, self._cache, recipe, given)
        check_uncertainty(
            DETECTOR_PLACEMENTS, config["uncertainty"], config["dropout"], source.model
        )
        return [source]
