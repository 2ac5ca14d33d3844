"""Stages: try the backbone, and train the detector."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidoubt.data.archive import open_camera_archive
from vidoubt.data.crops import Crops, Targets, WholeFrames
from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.labels import fingerprint
from vidoubt.models.backbones import Backbone
from vidoubt.models.detector import Detector
from vidoubt.training.callbacks import Epoch
from vidoubt.training.ddp import on_each_device
from vidoubt.training.trainer import train

_SSD_SIDE = 300
_LEAST_CROP = 64


def try_backbone(folder: Path, *, backbone: dict[str, Any], weights: str | Path | None) -> None:
    built = Backbone(**backbone)
    if weights:
        built.load_pretrained(weights)


@on_each_device
def train_detector(folder: Path, *, frames: Path, **settings: Any) -> None:
    with open_camera_archive(frames) as videos:
        crops = partial(Crops, Targets(videos["train"]))
        validation = WholeFrames(Targets(videos["validation"]))
        fit_detector(folder, Detector, videos["train"], crops, validation, **settings)


def fit_detector(
    folder: Path,
    kind: type[Detector],
    videos: Sequence[CameraVideo],
    crops: Callable[..., Any],
    validation: Any,
    *,
    classes: list[str],
    backbone: dict[str, Any],
    weights: str | Path | None,
    model: dict[str, Any],
    trainer: dict[str, Any],
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> None:
    """`crops` makes an epoch's samples of the training `videos`."""
    if not weights:  # Random weights are not worth keeping, nor worth sparing.
        backbone, model = backbone | {"frozen": []}, model | {"backbone_rate": 1}
    rows, columns, _ = next(iter(videos[0].read(videos[0].numbers[0]).values())).shape
    scale = math.sqrt(rows * columns) / _SSD_SIDE
    crop = np.clip(trainer["crop"] or (rows, columns), None, (rows, columns)).clip(_LEAST_CROP)
    model = model | {"anchor_sizes": [size * scale for size in model["anchor_sizes"]]}
    torch.manual_seed(seed)
    detector = kind(
        **model,
        classes=classes,
        backbone=backbone,
        trained_on=[
            fingerprint(picture)
            for video in videos
            for number in video.numbers
            for picture in video.read(number).values()
        ],
    )
    if weights:
        detector.network.backbone.load_pretrained(weights)
    train(
        detector,
        folder=folder,
        training_set=lambda epoch: crops(
            count=trainer["steps_per_epoch"] * trainer["batch_size"],
            size=crop.tolist(),
            zoom=trainer["zoom"],
            seed=[seed, epoch],
        ),
        validation_set=validation,
        settings=trainer,
        keep={"detector": trainer["epochs"]},
        seed=seed,
        on_epoch=on_epoch,
    )
