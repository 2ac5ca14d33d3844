"""Training that resumes where it was killed, with the result of an undisturbed run."""

import logging
import math
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, LightningModule, Trainer
from torch.utils.data import DataLoader, Dataset

from vidoubt.errors import InputError
from vidoubt.models.hardware import pick_device, pick_precision
from vidoubt.progress import progress_bar

Epoch = dict[str, float]
"""An epoch's number and what the model logged in it."""

_LAST = "last.ckpt"


def train(
    model: LightningModule,
    *,
    folder: Path,
    training_set: Callable[[int], Dataset[Any]],
    validation_set: Dataset[Any],
    epochs: int,
    steps_per_epoch: int,
    batch_size: int,
    keep: Mapping[str, int],
    accelerator: str,
    precision: str,
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> list[Epoch]:
    """Save `<name>.ckpt` after each epoch in `keep`. `training_set` gives an epoch's samples."""
    logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
    device = pick_device(accelerator)
    journal = _Journal(folder, keep, seed, on_epoch)
    trainer = Trainer(
        accelerator=device.type,
        devices=1,
        precision=pick_precision(precision, device),
        max_epochs=epochs,
        gradient_clip_val=1.0,
        reload_dataloaders_every_n_epochs=1,
        num_sanity_val_steps=0,
        callbacks=[journal, _Progress()],
        default_root_dir=folder,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    last = folder / _LAST
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        trainer.fit(
            model,
            datamodule=_Data(training_set, validation_set, batch_size, steps_per_epoch),
            ckpt_path=last if last.exists() else None,
            weights_only=True,
        )
    last.unlink()
    return journal.epochs


class _Data(LightningDataModule):
    def __init__(
        self,
        training_set: Callable[[int], Dataset[Any]],
        validation_set: Dataset[Any],
        batch_size: int,
        steps_per_epoch: int,
    ) -> None:
        super().__init__()
        self._training_set, self._validation_set = training_set, validation_set
        self._batch_size, self._steps_per_epoch = batch_size, steps_per_epoch

    def train_dataloader(self) -> DataLoader[Any]:
        assert self.trainer
        # Right after resuming, `current_epoch` still names the epoch that was saved.
        epoch = self.trainer.global_step // self._steps_per_epoch
        return DataLoader(self._training_set(epoch), self._batch_size, generator=torch.Generator())

    def val_dataloader(self) -> DataLoader[Any]:
        return DataLoader(self._validation_set, generator=torch.Generator())


class _Journal(Callback):
    """Seeds each epoch, records its scores and saves it."""

    def __init__(
        self, folder: Path, keep: Mapping[str, int], seed: int, on_epoch: Callable[[Epoch], None]
    ) -> None:
        self._folder, self._keep, self._seed, self._on_epoch = folder, keep, seed, on_epoch
        self.epochs: list[Epoch] = []

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        for epoch in self.epochs:
            self._on_epoch(epoch)

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        torch.manual_seed(hash((self._seed, trainer.global_step)))

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        number = len(self.epochs) + 1
        scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
        if not all(math.isfinite(value) for name, value in scores.items() if "loss" in name):
            raise InputError(f"Training diverged in epoch {number}. Lower model.learning_rate.")
        self.epochs.append({"epoch": number, **scores})
        for name, epoch in self._keep.items():
            if epoch == number:
                trainer.save_checkpoint(self._folder / f"{name}.ckpt", weights_only=True)
        unfinished = self._folder / f"{_LAST}.new"
        trainer.save_checkpoint(unfinished, weights_only=False)
        unfinished.replace(self._folder / _LAST)
        self._on_epoch(self.epochs[-1])

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epochs = state_dict["epochs"]


class _Progress(Callback):
    """One bar for the whole run, where Lightning's would give the time left in an epoch."""

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        steps = int(trainer.estimated_stepping_batches)
        self._bar = progress_bar("Training", total=steps, done=trainer.global_step)

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        scores = {name: f"{value:.3f}" for name, value in trainer.callback_metrics.items()}
        self._bar.set_postfix(scores, refresh=False)

    def on_train_end(self, trainer: Trainer, model: LightningModule) -> None:
        self._bar.close()
