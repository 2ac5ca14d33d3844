"""Stages: try the backbone, and train the detector."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidoubt.camera.crops import Crops, Truths, WholeFrames
from vidoubt.data.footage.archive import open_footage
from vidoubt.data.labels import fingerprint
from vidoubt.models.backbones import Backbone
from vidoubt.models.detector import Detector
from vidoubt.models.training import Epoch, train
from vidoubt.store.formats import write_record

_SSD_SIDE = 300
_LEAST_CROP = 64


def try_backbone(folder: Path, *, backbone: dict[str, Any], weights: str | Path | None) -> None:
    built = Backbone(**backbone)
    if weights:
        built.load_pretrained(weights)


def train_detector(
    folder: Path,
    *,
    frames: Path,
    classes: list[str],
    backbone: dict[str, Any],
    weights: str | Path | None,
    model: dict[str, Any],
    trainer: dict[str, Any],
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> None:
    if not weights:  # Random weights are not worth keeping, nor worth sparing.
        backbone, model = backbone | {"frozen": []}, model | {"backbone_rate": 1}
    with open_footage(frames) as videos:
        truths = Truths(videos["train"])
        first = truths.videos[0].read(truths.videos[0].numbers[0])
        rows, columns, _ = next(iter(first.values())).shape
        scale = math.sqrt(rows * columns) / _SSD_SIDE
        crop = np.clip(trainer["crop"] or (rows, columns), None, (rows, columns)).clip(_LEAST_CROP)
        model = model | {"anchor_sizes": [size * scale for size in model["anchor_sizes"]]}
        torch.manual_seed(seed)
        detector = Detector(
            **model,
            classes=classes,
            backbone=backbone,
            trained_on=[
                fingerprint(picture)
                for video in truths.videos
                for number in video.numbers
                for picture in video.read(number).values()
            ],
        )
        if weights:
            detector.network.backbone.load_pretrained(weights)
        epochs = train(
            detector,
            folder=folder,
            training_set=lambda epoch: Crops(
                truths,
                count=trainer["steps_per_epoch"] * trainer["batch_size"],
                size=crop.tolist(),
                zoom=trainer["zoom"],
                seed=[seed, epoch],
            ),
            validation_set=WholeFrames(Truths(videos["validation"])),
            epochs=trainer["epochs"],
            steps_per_epoch=trainer["steps_per_epoch"],
            batch_size=trainer["batch_size"],
            keep={"detector": trainer["epochs"]},
            accelerator=trainer["accelerator"],
            precision=trainer["precision"],
            seed=seed,
            on_epoch=on_epoch,
        )
    write_record(folder / "training.json", {"epochs": epochs})
