"""The two ways to a detector: the user's checkpoint, or training."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vidoubt.data.footage.records import CameraSet
from vidoubt.data.records import SPLITS
from vidoubt.errors import InputError
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.feedback.borders import compared, dataset_apart
from vidoubt.studies.networks import EpochLogger, cached_training
from vidoubt.studies.settings import given_file

_WEIGHTS_FILE = re.compile(r"[/\\]|\.(safetensors|pth?|bin|ckpt|tar)$", re.IGNORECASE)


class Recipe(NamedTuple):
    """The stages that make and describe one kind of detector, and what they are told."""

    prepare: str
    train: str
    describe: str
    preparation: dict[str, Any]
    model: dict[str, Any]
    files: Sequence[Path]
    """Those that `prepare` reads."""


class DetectorSource:
    def __init__(
        self,
        config: dict[str, Any],
        data: CameraSet,
        cache: StageCache,
        recipe: Recipe,
        given: Artifact | None,
    ) -> None:
        self._config, self._data, self._cache, self._recipe = config, data, cache, recipe
        self.given = given
        self.model = self.describe(given) if given else recipe.model
        if not self.given:
            self._check_labelled()

    def describe(self, checkpoint: Artifact) -> dict[str, Any]:
        stage = self._cache.get(self._recipe.describe, {"checkpoint": checkpoint})
        return read_record(stage.path / "model.json")

    def prepare(self) -> None:
        """All that training needs, so that what is missing shows before the first job."""
        if not self.given:
            arguments = {name: self._training[name] for name in ("backbone", "weights")}
            self._cache.get(f"{__package__}.train.try_backbone", arguments)

    def checkpoint(self, on_epoch: EpochLogger) -> Artifact:
        if self.given:
            return self.given
        trained = cached_training(self._cache, self._recipe.train, self._training, on_epoch)
        return trained.file("detector.ckpt")

    @cached_property
    def _training(self) -> dict[str, Any]:
        backbone = dict(self._config["backbone"])
        weights = backbone.pop("weights")
        if weights and _WEIGHTS_FILE.search(weights):
            weights = given_file("backbone.weights", weights)
        content = compared(self._cache, self._config, self._data, SPLITS)
        prepared = self._cache.get(
            self._recipe.prepare,
            {"dataset": dataset_apart(self._config, content), **self._recipe.preparation},
            files=self._recipe.files,
        )
        return {
            "frames": prepared.file("frames.h5"),
            "classes": list(self._data.classes),
            "backbone": backbone,
            "weights": weights,
            "model": self._recipe.model,
            **{name: self._config[name] for name in ("trainer", "seed")},
        }

    def _check_labelled(self) -> None:
        for role in ("train", "validation"):
            if not self._data.videos[role]:
                raise InputError(
                    f"data has no labelled {role} video. Give checkpoint=FILE to skip training, or "
                    "give labelled videos that role in data.shares or data.sequences."
                )
            for video in self._data.videos[role]:
                if not video.read_targets:
                    raise InputError(f"Video {video.name} has the role {role}, but no labels.")
