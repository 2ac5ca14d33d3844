"""The two ways to a detector: the user's checkpoint, or training."""

import re
from functools import cached_property
from typing import Any

from vidoubt.data.footage.records import Footage
from vidoubt.errors import InputError
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.dataset import data_arguments
from vidoubt.studies.networks import EpochLogger, cached_training
from vidoubt.studies.settings import given_file

_WEIGHTS_FILE = re.compile(r"[/\\]|\.(safetensors|pth?|bin|ckpt|tar)$", re.IGNORECASE)


class DetectorSource:
    def __init__(self, config: dict[str, Any], data: Footage, cache: StageCache) -> None:
        self._config, self._data, self._cache = config, data, cache
        self.given = given_file("checkpoint", config["checkpoint"])
        self.model = self.describe(self.given) if self.given else config["model"]
        if not self.given:
            self._check_labelled()

    def describe(self, checkpoint: Artifact) -> dict[str, Any]:
        stage = self._cache.get(
            f"{__package__}.given.describe_detector", {"checkpoint": checkpoint}
        )
        return read_record(stage.path / "model.json")

    def prepare(self) -> None:
        """All that training needs, so that what is missing shows before the first job."""
        if not self.given:
            arguments = {name: self._training[name] for name in ("backbone", "weights")}
            self._cache.get(f"{__package__}.train.try_backbone", arguments)

    def checkpoint(self, on_epoch: EpochLogger) -> Artifact:
        if self.given:
            return self.given
        stage = f"{__package__}.train.train_detector"
        return cached_training(self._cache, stage, self._training, on_epoch).file("detector.ckpt")

    @cached_property
    def _training(self) -> dict[str, Any]:
        backbone, trainer = dict(self._config["backbone"]), self._config["trainer"]
        weights = backbone.pop("weights")
        if weights and _WEIGHTS_FILE.search(weights):
            weights = given_file("backbone.weights", weights)
        prepared = self._cache.get(
            f"{__package__}.prepare.prepare_footage",
            {
                "dataset": data_arguments(self._config),
                **{name: trainer[name] for name in ("frame_step", "validation_frames")},
            },
            files=self._data.files,
        )
        return {
            "frames": prepared.file("frames.h5"),
            "classes": list(self._data.classes),
            "backbone": backbone,
            "weights": weights,
            **{name: self._config[name] for name in ("model", "trainer", "seed")},
        }

    def _check_labelled(self) -> None:
        for role in ("train", "validation"):
            if not self._data.videos[role]:
                raise InputError(
                    f"data has no labelled {role} video. Give checkpoint=FILE to skip training, or "
                    "give labelled videos that role in data.shares or data.sequences."
                )
            for video in self._data.videos[role]:
                if not video.read_truth:
                    raise InputError(f"Video {video.name} has the role {role}, but no labels.")
