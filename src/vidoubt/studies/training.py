"""One training run: from its settings to Lightning's Trainer, callbacks and optimiser.

Lightning is imported only inside stages, so that a job whose network is cached never waits for it.
"""

import inspect
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidoubt.errors import InputError
from vidoubt.store.cache import find_targets
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.building import build, check_node, locate, named_arguments
from vidoubt.studies.config import Node, parse, unknown_key
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.own_networks import factory, is_subclass
from vidoubt.training.history import logged_rows

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule

    from vidoubt.models.base import StoredModel

log = logging.getLogger(__name__)

_RISING = ("miou", "miou_copy_last", "map", "epoch", "step")

UNKEYED = (
    "logger",
    "profiler",
    "enable_progress_bar",
    "enable_model_summary",
    "enable_autolog_hparams",
    "log_every_n_steps",
)
"""The Trainer's arguments that cannot change the weights."""
_UNKEYED_CALLBACKS = ("ProgressBar", "ModelSummary", "DeviceStatsMonitor")


@dataclass(frozen=True, kw_only=True)
class Training:
    """How to train, as a stage's argument. Its cache key leaves out loggers and the like."""

    arguments: dict[str, Any]
    """For Lightning's `Trainer`."""
    sampling: dict[str, Any]
    """vidoubt's own keys under `trainer`."""
    callbacks: dict[str, Node]
    optimizer: Node
    scheduler: Node
    ranks: int
    seed: int
    init_from: Path | None

    def cache_key(self) -> Any:
        unkeyed = (*UNKEYED, "devices", "callbacks")
        nodes = self.callbacks.values()
        callbacks = [
            self.arguments.get("callbacks"),
            *(node for node in nodes if not node["_target_"].endswith(_UNKEYED_CALLBACKS)),
        ]
        return vars(self) | {
            "arguments": {k: v for k, v in self.arguments.items() if k not in unkeyed},
            "sampling": self.sampling | {"loaders": None},
            # As one text, or the cache would stamp the files that a callback is about to write.
            "callbacks": json.dumps(callbacks, sort_keys=True),
            "callback_code": [{"_target_": each["_target_"]} for each in find_targets(callbacks)],
        }

    def data_arguments(self, *more: str) -> dict[str, Any]:
        """A data module's arguments: the common ones, and `more` keys of `trainer`."""
        keys = ("batch_size", "steps_per_epoch", "crop", "loaders", *more)
        return {key: self.sampling[key] for key in keys} | {"seed": self.seed}

    def factories(self) -> dict[str, Any]:
        """A model's `optimizer` and `scheduler` arguments."""
        nodes = {"optimizer": self.optimizer, "scheduler": self.scheduler}
        return {
            key: factory(node, key) if node or key == "optimizer" else None
            for key, node in nodes.items()
        }

    def trainer_arguments(self, monitor: str) -> dict[str, Any]:
        """Build the Trainer's arguments. `monitor` is the score that `monitor: auto` means."""
        from vidoubt.training.trainer import listed

        arguments = dict(self.arguments)
        nodes = [("trainer.callbacks", each) for each in listed(arguments.pop("callbacks", None))]
        nodes += ((f"callbacks.{name}", node) for name, node in self.callbacks.items())
        built = {key: _built(value, f"trainer.{key}") for key, value in arguments.items()}
        callbacks = [_built(_with_monitor(node, key, monitor), key) for key, node in nodes]
        return built | {"callbacks": callbacks}

    def fit(
        self,
        model: StoredModel,
        data: LightningDataModule,
        *,
        folder: Path,
        keep: Mapping[str, int | None],
        logs: TrainingLogs,
    ) -> None:
        from vidoubt.training.trainer import listed, train

        if self.init_from:
            _report_left(self.init_from, model.init_from(self.init_from), len(model.state_dict()))
        arguments = self.trainer_arguments(model.MONITOR)
        loggers, own = logs.start(), arguments.pop("logger", True)
        if own is not True:
            loggers = [*loggers, *listed(own)] if own else []
        train(model, data, folder=folder, keep=keep, seed=self.seed, loggers=loggers, **arguments)


class TrainingLogs:
    """Gives the job's logger a network's curves: as it trains, or else from the cache."""

    def __init__(self, logger: JobLogger, prefix: str) -> None:
        self._logger, self._prefix, self._is_live = logger, prefix, False

    def start(self) -> list[Any]:
        """Return the Trainer's loggers."""
        self._is_live = True
        return self._logger.lightning(self._prefix)

    def finish(self, trained: Path, training: Training) -> int:
        """Replay the scores in `trained`, unless they were logged live. Returns the epoch count."""
        epochs = read_record(trained / "training.json")["epochs"]
        if not self._is_live:
            self._logger.replay(self._prefix, logged_rows(epochs))
            if training.arguments.get("profiler"):
                log.warning(
                    "trainer.profiler has nothing to profile: this training is cached. To train "
                    "again, use another seed or cache_dir, or delete %s.",
                    trained,
                )
        return len(epochs)


def try_training(folder: Path, *, settings: dict[str, Any], known: Sequence[str]) -> None:
    """Stage: build a `Training`'s parts, on the CPU. `known` are the config's `trainer` keys."""
    import torch
    from pytorch_lightning import Trainer

    from vidoubt.models.base import has_peak_rate
    from vidoubt.training.trainer import check_trainer

    training, parameters = Training(**settings), inspect.signature(Trainer).parameters
    if unknown := [key for key in training.arguments if key not in parameters]:
        keys = {f"trainer.{key}" for key in (*known, *parameters) if key not in unknown}
        raise unknown_key(f"trainer.{unknown[0]}", keys, "vidoubt or of Lightning's Trainer")
    for key, value in training.arguments.items():
        if parameters[key].annotation in (int, bool, int | None, bool | None, int | float | None):
            parse(parameters[key].annotation, value, f"trainer.{key}")
    factories = training.factories()
    try:
        factories["optimizer"]([torch.zeros(1, requires_grad=True)])
    except (TypeError, ValueError) as error:
        if "lr" not in str(error).split("'"):  # The model gives a rate to one that needs it.
            raise InputError(f"optimizer: {error}") from error
    if scheduler := training.scheduler:
        offered = [*named_arguments(scheduler, "scheduler")[:1], "total_steps", "T_max"]
        offered += ["max_lr"] if has_peak_rate(factories["scheduler"]) else []
        offered = [key for key in offered if key not in scheduler]
        check_node(scheduler | {"_partial_": False}, "scheduler", offered)
    arguments = training.trainer_arguments("score")
    arguments.pop("logger", None)
    check_trainer(folder, **arguments)


def find_unused_rates(folder: Path, *, optimizer: Node) -> None:
    """Stage: list the keys of `model` for which this optimiser has no argument."""
    from vidoubt.models.base import optimizer_takes

    keys = {"lr": "model.learning_rate", "weight_decay": "model.weight_decay"}
    target = locate(optimizer, "optimizer")
    unused = [key for name, key in keys.items() if not optimizer_takes(target, name)]
    write_record(folder / "keys.json", {"unused": unused})


def _with_monitor(node: Any, key: str, score: str) -> Any:
    """Settle a callback's `monitor: auto`, and a `mode` that is auto or left out."""
    from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint

    if not (isinstance(node, dict) and {"_target_", "monitor"} <= node.keys()):
        return node
    monitor = score if node["monitor"] == "auto" else node["monitor"]
    node = node | {"monitor": monitor}
    is_lightnings = is_subclass(locate(node, key), EarlyStopping, ModelCheckpoint)
    is_left_out = is_lightnings and "mode" not in node and "mode" in named_arguments(node, key)
    if not (is_left_out or node.get("mode") == "auto"):
        return node
    if monitor in (score, None, *_RISING):
        return node | {"mode": "max"}
    if "loss" in str(monitor):
        return node | {"mode": "min"}
    if is_left_out:
        return node
    raise InputError(f"Is a high or a low {monitor} better? Give {key}.mode=max or min.")


def _built(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_built(each, key) for each in value]
    if not (isinstance(value, Mapping) and "_target_" in value):
        return value
    from pytorch_lightning.utilities.exceptions import MisconfigurationException

    try:
        return build(value, key)
    except InputError:
        raise
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"{key}: {error}") from error


def _report_left(path: Path, left: Sequence[str], total: int) -> None:
    if not left:
        log.info("init_from: every weight starts from %s.", path)
        return
    parts = dict.fromkeys(name.removeprefix("network.").partition(".")[0] for name in left)
    log.warning(
        "init_from: %d of %d tensors do not start wholly from %s, as their classes or shapes "
        "differ. They are in %s.",
        len(left),
        total,
        path,
        ", ".join(parts),
    )
