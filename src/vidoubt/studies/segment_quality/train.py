"""Stage: train the forecaster, keeping a weak and a strong checkpoint."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from vidoubt.data.archive import open_archive
from vidoubt.data.clips import Clips
from vidoubt.data.labels import fingerprint
from vidoubt.data.records import Dropped, without
from vidoubt.models.forecaster import Forecaster
from vidoubt.training.callbacks import Epoch
from vidoubt.training.ddp import on_each_device
from vidoubt.training.trainer import train


@on_each_device
def train_forecaster(
    folder: Path,
    *,
    labels: Path,
    dropped: Dropped,
    model: dict[str, Any],
    trainer: dict[str, Any],
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> None:
    with open_archive(labels) as (data, merge):
        videos = {role: without(each, dropped.get(role)) for role, each in data.videos.items()}

        def training_set(epoch: int) -> Clips:
            return Clips(
                videos["train"],
                count=trainer["steps_per_epoch"] * trainer["batch_size"],
                context=model["context"],
                crop=trainer["crop"],
                things=data.things,
                seed=[seed, 0, epoch],
            )

        validation_set = Clips(
            videos["validation"],
            count=trainer["validation_clips"],
            context=model["context"],
            crop=None,
            things=data.things,
            seed=[seed, 1, 0],
        )
        trained_on = [
            fingerprint(video.read(number)) for video in videos["train"] for number in video.numbers
        ]
        torch.manual_seed(seed)
        train(
            Forecaster(
                data_classes=merge.sources, class_map=merge.targets, trained_on=trained_on, **model
            ),
            folder=folder,
            training_set=training_set,
            validation_set=validation_set,
            settings=trainer,
            keep={"weak": trainer["weak_epoch"], "strong": trainer["epochs"]},
            seed=seed,
            on_epoch=on_epoch,
        )
