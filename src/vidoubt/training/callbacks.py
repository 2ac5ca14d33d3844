"""The callbacks that every training has: seeding, checkpoints, a progress bar and signals."""

import io
import logging
import math
import pickle
import signal
import threading
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar
from pytorch_lightning.plugins.io import TorchCheckpointIO

from vidoubt.errors import InputError
from vidoubt.progress import progress_bar
from vidoubt.store.entries import RESUME
from vidoubt.store.formats import write_whole
from vidoubt.training.history import Epoch, logged_rows

log = logging.getLogger(__name__)

_MODEL_KEYS = (
    "epoch",
    "global_step",
    "pytorch-lightning_version",
    "state_dict",
    "hparams_name",
    "hyper_parameters",
)


class SeedEachEpoch(Callback):
    """Seeds torch at the start of each epoch, so that a resumed run draws the same numbers."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        torch.manual_seed(hash((self._seed, trainer.global_step)) + trainer.global_rank)


class EpochCheckpoint(Checkpoint):
    """Records each epoch's scores, and saves all that is needed to resume after it.

    As a `Checkpoint` it runs after the other callbacks, and so saves their latest state.

    Args:
        snapshots: Files for the model alone, by the epoch after which each is saved.
    """

    def __init__(self, folder: Path, snapshots: Mapping[Path, int]) -> None:
        self._snapshots, self._last = snapshots, folder / RESUME / "last.ckpt"
        self._is_snapshot = False
        self.epochs: list[Epoch] = []
        self.validated_step = -1

    def resume_path(self) -> Path | None:
        """None if training has to start afresh. A zip file that was cut short has no index."""
        if not zipfile.is_zipfile(self._last):
            return None
        try:
            saved = torch.load(self._last, map_location="cpu", weights_only=True, mmap=True)
        except pickle.UnpicklingError:
            log.warning("Training starts afresh: to resume, all saved state must be plain data.")
            return None
        done = len(saved["callbacks"][self.state_key]["epochs"])
        kept = (path for path, epoch in self._snapshots.items() if epoch <= done)
        return self._last if all(map(zipfile.is_zipfile, kept)) else None

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        for logger in trainer.loggers:
            for step, scores in logged_rows(self.epochs):
                logger.log_metrics(scores, step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # Lightning validates an epoch that a stop cuts short, but not one that max_steps does,
        # whose end would then find the monitoring callbacks without a score.
        trainer.should_stop |= trainer.global_step == trainer.max_steps

    def on_validation_end(self, trainer: Trainer, model: LightningModule) -> None:
        self.validated_step = trainer.global_step

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        number = len(self.epochs) + 1
        scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
        trainer.callback_metrics.clear()  # Or an epoch without validation would repeat old scores.
        if not all(math.isfinite(value) for name, value in scores.items() if "loss" in name):
            raise InputError(f"Training diverged in epoch {number}. Lower model.learning_rate.")
        self.epochs.append({"epoch": number, "step": trainer.global_step, **scores})
        for path, epoch in self._snapshots.items():
            if epoch == number:
                self._save_snapshot(trainer, path)
        # Lightning would not remember a stop, and calls no hook if there is nothing left to train.
        if not (trainer.should_stop or number == trainer.max_epochs):
            trainer.save_checkpoint(self._last, weights_only=False)

    def on_save_checkpoint(
        self, trainer: Trainer, model: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._is_snapshot:
            for key in checkpoint.keys() - _MODEL_KEYS:
                del checkpoint[key]

    def on_load_checkpoint(
        self, trainer: Trainer, model: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if trainer.max_steps != -1:
            # With max_steps, Lightning would end the saved epoch a second time. Mark it as over.
            loop = checkpoint["loops"]["fit_loop"]
            for counts in loop["epoch_progress"].values():
                counts["completed"] = counts["processed"]
            batches = loop["epoch_loop.batch_progress"]
            batches.update(current=dict.fromkeys(batches["current"], 0), is_last_batch=False)

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epochs = state_dict["epochs"]

    def _save_snapshot(self, trainer: Trainer, path: Path) -> None:
        """`weights_only=True` would skip the callbacks, and with them any averaged weights."""
        self._is_snapshot = True
        trainer.save_checkpoint(path, weights_only=False)
        self._is_snapshot = False


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own write goes by way of /tmp, so on another file system it is not atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_whole(Path(path), content.getvalue())


class RunProgressBar(ProgressBar):
    """One bar for the whole run, where Lightning's would give the time left in an epoch."""

    _is_enabled = True

    def enable(self) -> None:
        self._is_enabled = True

    def disable(self) -> None:
        self._is_enabled = False

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        steps = trainer.estimated_stepping_batches
        total = int(steps) if 0 < steps < math.inf else 0
        self._bar = progress_bar("Training", total=total, done=trainer.global_step)
        self._bar.disable |= not self._is_enabled

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._bar.update(trainer.global_step - self._bar.n)

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        scores = {name: f"{value:.3f}" for name, value in trainer.callback_metrics.items()}
        self._bar.set_postfix(scores, refresh=False)

    def on_train_end(self, trainer: Trainer, model: LightningModule) -> None:
        self._bar.close()


class KeepSigterm(Callback):
    """Takes SIGTERM back from Lightning, which would exit with code 0.

    It would also end a preempted Slurm job before submitit has queued it again.
    """

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)
