"""Train with Lightning so that a killed run resumes, and ends as an undisturbed one would."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.loggers.logger import DummyLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import StrategyRegistry
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from vidoubt.cores import training_threads
from vidoubt.errors import InputError
from vidoubt.models.base import read_checkpoint
from vidoubt.models.hardware import count_devices, pick_device, pick_precision
from vidoubt.store.entries import RESUME
from vidoubt.store.formats import write_record
from vidoubt.training.callbacks import (
    AtomicCheckpointIO,
    EpochCheckpoint,
    KeepSigterm,
    RunProgressBar,
    SeedEachEpoch,
)
from vidoubt.training.ddp import run_ranks

log = logging.getLogger(__name__)

_DEFAULTS: dict[str, Any] = {
    "accelerator": "auto",
    "precision": "auto",
    "devices": 1,
    "strategy": "auto",
    "gradient_clip_val": 1.0,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
}

_UNTRUE_WARNINGS = (
    # Workers would take the cores that a CPU trains on, and validation is a few samples.
    r"The '\w+_dataloader' does not have many workers",
    # The frozen part of a backbone keeps its batch statistics.
    r"Found \d+ module\(s\) in eval mode",
    # Scores are logged once an epoch, whatever the interval.
    r"The number of training batches \(\d+\) is smaller than the logging interval",
    # A resumed run finds its own files.
    r"Checkpoint directory .* exists and is not empty",
    # Lightning's own use of torch.
    r"`isinstance\(treespec, LeafSpec\)` is deprecated",
)


def train(
    model: LightningModule,
    data: LightningDataModule,
    *,
    folder: Path,
    keep: Mapping[str, int | None],
    seed: int = 0,
    loggers: Sequence[Logger] = (),
    **arguments: Any,
) -> None:
    """Fit the model, going on from the latest epoch that an earlier call saved in `folder`.

    Args:
        folder: Gets `<name>.ckpt` for each name in `keep`, and each epoch's scores in
            `training.json`.
        keep: The epoch after which each checkpoint is saved. None, or an epoch that training does
            not reach, is the final model: that of a `ModelCheckpoint` with a monitor, if any.
        arguments: For Lightning's `Trainer`. Under DDP, the ranks train copies of `model`.
    """
    arguments = _DEFAULTS | arguments
    fit = partial(_fit, model, data, folder, keep, seed, arguments)
    ranks = count_devices(arguments["accelerator"], arguments["devices"])
    if ranks == 1 and arguments["strategy"] in ("auto", "single_device"):
        fit(loggers)
    else:
        run_ranks(ranks, fit, loggers)


def check_trainer(folder: Path, **arguments: Any) -> None:
    """Raise `InputError` if Lightning would refuse these arguments of `train` on any machine."""
    arguments = _DEFAULTS | arguments | {"accelerator": "cpu", "devices": 1}
    pick_precision(arguments["precision"], torch.device("cpu"))
    strategy, names = _strategy(arguments), StrategyRegistry.available_strategies()
    if isinstance(strategy, str) and strategy not in ("auto", *names):
        raise InputError(f"trainer.strategy={strategy} is none of auto, {', '.join(names)}.")
    with _training_environment(), warnings.catch_warnings(action="ignore"):  # Training warns.
        _trainer(folder, arguments | {"precision": "32-true", "strategy": "auto"}, [], [])


def _fit(
    model: LightningModule,
    data: LightningDataModule,
    folder: Path,
    keep: Mapping[str, int | None],
    seed: int,
    arguments: Mapping[str, Any],
    loggers: Sequence[Logger],
) -> None:
    files = {folder / f"{name}.ckpt": epoch for name, epoch in keep.items()}
    saver = EpochCheckpoint(folder, {path: epoch for path, epoch in files.items() if epoch})
    with _training_environment():
        trainer = _trainer(folder, arguments, [SeedEachEpoch(seed), KeepSigterm(), saver], loggers)
        # cuDNN would otherwise be free to pick algorithms that sum in any order.
        torch.backends.cudnn.deterministic = arguments.get("deterministic") is not False
        try:
            trainer.fit(model, datamodule=data, ckpt_path=saver.resume_path(), weights_only=True)
        except MisconfigurationException as error:
            raise InputError(f"Lightning refuses these settings: {error}") from error
        _finish(trainer, model, data, saver)
        for path, epoch in files.items():
            if epoch is None or epoch > len(saver.epochs):
                trainer.save_checkpoint(path, weights_only=True)
        if trainer.is_global_zero:
            record = {
                "epochs": saver.epochs,
                "device": trainer.strategy.root_device.type,
                "threads": training_threads(),
                "precision": trainer.precision,
            }
            write_record(folder / "training.json", record)


def _finish(
    trainer: Trainer, model: LightningModule, data: LightningDataModule, saver: EpochCheckpoint
) -> None:
    """Leave the model with its final weights, validated: that sets a detector's threshold."""
    if trainer.should_stop and trainer.global_step != trainer.max_steps and trainer.is_global_zero:
        log.info("Training stopped early, in epoch %d.", len(saver.epochs))
    for callback in trainer.checkpoint_callbacks:
        if isinstance(callback, ModelCheckpoint) and callback.monitor and callback.best_model_path:
            model.load_state_dict(read_checkpoint(callback.best_model_path)["state_dict"])
            return
    if saver.epochs and trainer.limit_val_batches and saver.validated_step != trainer.global_step:
        for scores in trainer.validate(model, datamodule=data, verbose=False):
            saver.epochs[-1].update(scores)


def _trainer(
    folder: Path, arguments: Mapping[str, Any], ours: Sequence[Any], loggers: Sequence[Logger]
) -> Trainer:
    device = pick_device(arguments["accelerator"])
    callbacks, plugins = (listed(arguments.get(key)) for key in ("callbacks", "plugins"))
    for callback in callbacks:
        if isinstance(callback, ModelCheckpoint) and not callback.dirpath:
            # Lightning would follow the logger, whose folder is another on resuming.
            callback.dirpath = str(arguments.get("default_root_dir") or folder.resolve())
    has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
    if not has_bar and arguments.get("enable_progress_bar") is not False:
        callbacks.append(RunProgressBar())
    settled = {
        "accelerator": device.type,
        "precision": pick_precision(arguments["precision"], device),
        "strategy": _strategy(arguments),
        "callbacks": [*callbacks, *ours],
        # Left to detect Slurm, Lightning would take over the signals that submitit needs.
        "plugins": [*plugins, LightningEnvironment(), AtomicCheckpointIO()],
        # Callbacks such as LearningRateMonitor refuse to run without one.
        "logger": list(loggers) or DummyLogger(),
    }
    try:
        return Trainer(**{"default_root_dir": folder / RESUME, **arguments, **settled})
    except (MisconfigurationException, ImportError, TypeError, ValueError) as error:
        raise InputError(f"trainer: Lightning refuses these settings: {error}") from error


def _strategy(arguments: Mapping[str, Any]) -> Any:
    """Pick the strategy. `run_ranks` starts the processes, so drop any start method it names."""
    strategy = arguments["strategy"]
    if strategy == "auto" and count_devices(arguments["accelerator"], arguments["devices"]) > 1:
        return "ddp_find_unused_parameters_true"
    for start_method in ("_spawn", "_fork", "_notebook") if isinstance(strategy, str) else ():
        strategy = strategy.replace(start_method, "")
    return strategy


def listed(value: Any) -> list[Any]:
    """Turn a Trainer argument that may be None, one object or several into a list."""
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


@contextmanager
def _training_environment() -> Iterator[None]:
    """Set the threads and quieten Lightning's banners. Restore all that a Trainer sets globally."""
    cudnn, threads = torch.backends.cudnn, torch.get_num_threads()
    flags = cudnn.deterministic, cudnn.benchmark
    determinism = torch.get_deterministic_debug_mode()
    names = ("pytorch_lightning.utilities.rank_zero", "lightning_fabric.utilities.rank_zero")
    levels = {banners: banners.level for banners in map(logging.getLogger, names)}
    for banners in levels:
        banners.setLevel(logging.WARNING)
    torch.set_num_threads(training_threads())
    try:
        with warnings.catch_warnings():
            for message in _UNTRUE_WARNINGS:
                warnings.filterwarnings("ignore", message)
            yield
    finally:
        torch.set_num_threads(threads)
        if torch.get_deterministic_debug_mode() != determinism:
            torch.set_deterministic_debug_mode(determinism)
        cudnn.deterministic, cudnn.benchmark = flags
        for banners, level in levels.items():
            banners.setLevel(level)
