"""What happens around training's steps: saving, progress and signals."""

import io
import math
import signal
import threading
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from vidoubt.errors import InputError
from vidoubt.progress import progress_bar
from vidoubt.store.entries import RESUME
from vidoubt.store.formats import write_whole

Epoch = dict[str, float]
"""An epoch's number and what the model logged in it."""


class Journal(Callback):
    """Seeds each epoch, records its scores and saves it."""

    def __init__(
        self, folder: Path, keep: Mapping[str, int], seed: int, on_epoch: Callable[[Epoch], None]
    ) -> None:
        self._keep = {folder / f"{name}.ckpt": epoch for name, epoch in keep.items()}
        self._last, self._seed, self._on_epoch = folder / RESUME / "last.ckpt", seed, on_epoch
        self.epochs: list[Epoch] = []

    def last_saved(self) -> Path | None:
        """None if training has to start afresh. A zip file that was cut short has no index."""
        if not zipfile.is_zipfile(self._last):
            return None
        saved = torch.load(self._last, map_location="cpu", weights_only=True, mmap=True)
        done = len(saved["callbacks"][self.state_key]["epochs"])
        kept = (path for path, epoch in self._keep.items() if epoch <= done)
        return self._last if all(map(zipfile.is_zipfile, kept)) else None

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        if trainer.is_global_zero:
            for epoch in self.epochs:
                self._on_epoch(epoch)

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        torch.manual_seed(hash((self._seed, trainer.global_step)) + trainer.global_rank)

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        number = len(self.epochs) + 1
        scores = {name: float(value) for name, value in trainer.callback_metrics.items()}
        for name in sorted(name for name in scores if "loss" in name):
            own = torch.tensor(scores[name], device=model.device)
            scores[name] = float(trainer.strategy.reduce(own, reduce_op="mean"))
            if not math.isfinite(scores[name]):
                raise InputError(f"Training diverged in epoch {number}. Lower model.learning_rate.")
        self.epochs.append({"epoch": number, **scores})
        for path, epoch in self._keep.items():
            if epoch == number:
                trainer.save_checkpoint(path, weights_only=True)
        trainer.save_checkpoint(self._last, weights_only=False)
        if trainer.is_global_zero:
            self._on_epoch(self.epochs[-1])

    def state_dict(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.epochs = state_dict["epochs"]


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own write goes by way of /tmp, so on another file system it is not atomic."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        content = io.BytesIO()
        torch.save(checkpoint, content)
        Path(path).parent.mkdir(exist_ok=True)
        write_whole(Path(path), content.getvalue())


class Progress(Callback):
    """One bar for the whole run, where Lightning's would give the time left in an epoch."""

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        steps = int(trainer.estimated_stepping_batches)
        self._bar = progress_bar("Training", total=steps, done=trainer.global_step)
        self._bar.disable |= not trainer.is_global_zero

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        scores = {name: f"{value:.3f}" for name, value in trainer.callback_metrics.items()}
        self._bar.set_postfix(scores, refresh=False)

    def on_train_end(self, trainer: Trainer, model: LightningModule) -> None:
        self._bar.close()


class Signals(Callback):
    """Takes SIGTERM back from Lightning, which would exit with code 0.

    It would also end a preempted Slurm job before submitit has queued it again.
    """

    def __init__(self) -> None:
        self._handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self._handler)
