"""Training that resumes where it was killed, with the result of an undisturbed run."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch.utils.data import DataLoader

from vidoubt.cores import training_threads
from vidoubt.models.hardware import pick_device, pick_loaders, pick_precision
from vidoubt.store.formats import write_record
from vidoubt.training.callbacks import Epoch, Journal, Progress, Signals, WholeCheckpoints
from vidoubt.training.datamodules import TrainingSet, epoch_loader


def train(
    model: LightningModule,
    *,
    folder: Path,
    training_set: TrainingSet,
    validation_set: Any,
    settings: Mapping[str, Any],
    keep: Mapping[str, int],
    seed: int,
    on_epoch: Callable[[Epoch], None],
) -> None:
    """Save `<name>.ckpt` after each epoch in `keep`, and `training.json` at the end.

    `training_set` gives an epoch's samples, and `settings` are the `trainer` config. With several
    devices, each must call this in a process of its own that has `LOCAL_RANK` set.
    """
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    device = pick_device(settings["accelerator"])
    journal = Journal(folder, keep, seed, on_epoch)
    data = _Data(training_set, validation_set, settings, journal)
    with warnings.catch_warnings(), _threads(training_threads()), _repeatable():
        # Lightning's warnings are advice on this Trainer, and its own use of what torch deprecates.
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = Trainer(
            accelerator=device.type,
            devices=settings["devices"],
            strategy="auto" if settings["devices"] == 1 else "ddp_find_unused_parameters_true",
            # Left to detect Slurm, Lightning would take over the signals that submitit needs.
            plugins=[LightningEnvironment(), WholeCheckpoints()],
            use_distributed_sampler=False,
            precision=pick_precision(settings["precision"], device),
            max_epochs=settings["epochs"],
            gradient_clip_val=1.0,
            num_sanity_val_steps=0,
            callbacks=[journal, Progress(), Signals()],
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(model, datamodule=data, ckpt_path=journal.last_saved(), weights_only=True)
    if trainer.is_global_zero:
        record = {"epochs": journal.epochs, "device": device.type, "threads": training_threads()}
        write_record(folder / "training.json", record | {"precision": trainer.precision})


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _repeatable() -> Iterator[None]:
    """cuDNN would otherwise be free to pick algorithms that sum in any order."""
    cudnn = torch.backends.cudnn
    # `cudnn.flags` would also reset every flag that it is not given, such as a user's TF32.
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        yield
    finally:
        cudnn.deterministic = before


class _Data(LightningDataModule):
    """The devices split each batch, so their number changes neither the steps nor the samples."""

    def __init__(
        self,
        training_set: TrainingSet,
        validation_set: Any,
        settings: Mapping[str, Any],
        journal: Journal,
    ) -> None:
        super().__init__()
        self._training_set, self._validation_set = training_set, validation_set
        self._settings, self._journal = settings, journal

    def train_dataloader(self) -> DataLoader[Any]:
        assert self.trainer
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        batch_size, device = self._settings["batch_size"], self.trainer.strategy.root_device
        return epoch_loader(
            self._training_set,
            # On resuming, Lightning begins to load before it has restored its own counts.
            epoch=lambda: len(self._journal.epochs),
            indices=range(rank, self._settings["steps_per_epoch"] * batch_size, ranks),
            batch_size=batch_size // ranks,
            processes=pick_loaders(self._settings["loaders"], device),
            pin_memory=device.type == "cuda",
        )

    def val_dataloader(self) -> DataLoader[Any]:
        """Every device validates on all of it, so that no score has to be gathered."""
        return DataLoader(self._validation_set, generator=torch.Generator())
