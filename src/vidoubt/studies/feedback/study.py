"""The feedback imager with the SSD, or with the user's own detector."""

from typing import Any

from vidoubt.errors import InputError
from vidoubt.models.placement import DETECTOR_PLACEMENTS, check_uncertainty
from vidoubt.store.cache import Artifact
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.feedback.borders import dataset_apart
from vidoubt.studies.feedback.chain import LoopStudy
from vidoubt.studies.feedback.detector import DetectorSource, Recipe
from vidoubt.studies.feedback.outcome import FeedbackOutcome
from vidoubt.studies.feedback.settings import check_settings
from vidoubt.studies.networks import EpochLogger
from vidoubt.studies.settings import given_file


class Feedback(LoopStudy):
    def __init__(self, config: dict[str, Any]) -> None:
        check_settings(config)
        super().__init__(config)
        self._given_quality = given_file("quality.file", config["quality"]["file"])
        self._is_learned = config["policy"]["name"] == "learned"
        validation = self._data.videos["validation"]
        is_learnable = validation and all(video.read_targets for video in validation)
        if self._is_learned and not (self._given_quality or is_learnable):
            raise InputError(
                "policy=learned learns from labelled validation videos, and data has none. Give "
                "quality.file=FILE from an earlier job, or use policy=confidence."
            )

    def check_files(self) -> None:
        super().check_files()
        if self._config["detector"]:
            self._own_model()
        if self._given_quality:
            self._cache.get(f"{__package__}.quality.try_quality", {"quality": self._given_quality})

    def run(self, on_epoch: EpochLogger) -> FeedbackOutcome:
        checkpoint, watching = None, self._watching("merge", "cluster_iou")
        if self._detectors:
            checkpoint, model = self._trained(self._detectors[0], on_epoch)
            watching["detector"] = checkpoint
        else:
            model = self._own_model()
            watching |= {"detector": self._config["detector"], "observer": {}}
        quality = self._quality(watching)
        loop = self._cache.get(
            f"{__package__}.loop.close_loop",
            watching | self._steering() | {"quality": quality},
            files=self._data.files,
        )
        stage = f"{__package__}.score.score_loop"
        scored = self._score(stage, loop, model["classes"], model["threshold"])
        return FeedbackOutcome(
            checkpoint=str(checkpoint.path) if checkpoint else None,
            quality=quality.path if quality else None,
            tracks=read_table(scored / "tracks.parquet"),
            **self._findings(loop, scored),
        )

    def _quality(self, watching: dict[str, Any]) -> Artifact | None:
        if self._given_quality or not self._is_learned:
            return self._given_quality
        config = self._config
        learning = {key: config["quality"][key] for key in ("frames", "meta")}
        learning["dataset"] = dataset_apart(config, self._content)
        return self._cache.get(
            f"{__package__}.quality.fit_quality",
            watching | learning | {"min_iou": config["host"]["min_iou"]},
            files=self._data.files,
        ).file("quality.npz")

    def _own_model(self) -> dict[str, Any]:
        arguments = {"detector": self._config["detector"]}
        stage = f"{__package__}.observing.describe_own"
        described = self._cache.get(stage, arguments)
        model = read_record(described.path / "model.json")
        self._check_suits(self._held_out.path, model)
        return model

    def _open_detectors(self) -> list[DetectorSource]:
        if (config := self._config)["detector"]:
            return []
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
