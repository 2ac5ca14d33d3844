"""The config of training, which the studies share, and the Trainer that it describes.

Lightning is imported only inside stages, so that a job whose network is cached never waits for it.
"""

import inspect
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypedDict

from annotated_types import MinLen
from pydantic import with_config

from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache, find_targets
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.building import build, check_node, locate, named_arguments
from vidoubt.studies.config import Idle, Node, StudyConfig, parse, unknown_key
from vidoubt.studies.device import Device, choose_device, count_ranks
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.own_networks import Code, factory, find_unnamed, is_subclass
from vidoubt.training.history import logged_rows

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule

    from vidoubt.models.base import StoredModel

log = logging.getLogger(__name__)

TRAINING_KEYS = "callbacks optimizer scheduler init_from"
"""The top-level keys, besides `model` and `trainer`, that only training reads."""

_DEVICE_KEYS = ("accelerator", "precision", "devices")
_STOCK_FACTORIES = [
    {"_target_": "torch.optim.AdamW", "_partial_": True},
    {"_target_": "vidoubt.models.base.warmup_linear", "_partial_": True},
]

_STOCK_OPTIMIZERS = ("torch.optim.AdamW", "torch.optim.Adam", "torch.optim.SGD")
_RISING = ("miou", "miou_copy_last", "map", "epoch", "step")

_UNKEYED = (
    "logger",
    "profiler",
    "enable_progress_bar",
    "enable_model_summary",
    "enable_autolog_hparams",
    "log_every_n_steps",
)
_UNKEYED_CALLBACKS = ("ProgressBar", "ModelSummary", "DeviceStatsMonitor")

_REFUSED = {
    # By key: the only value that is allowed, and why the others are not.
    "num_nodes": (1, "a job starts its own DDP ranks, on one machine"),
    "enable_checkpointing": (True, "resuming and the later stages need checkpoints"),
    "barebones": (False, "resuming and the later stages need checkpoints"),
    "use_distributed_sampler": (False, "the data modules split each batch themselves"),
    "model_registry": (None, "checkpoints are kept in the cache, and never uploaded"),
    "limit_test_batches": (None, "later stages do the testing; use limit.videos or limit.frames"),
    "limit_predict_batches": (None, "later stages predict; use limit.videos or limit.frames"),
}


@with_config(extra="allow")
class TrainerConfig(TypedDict):
    """Any other key is an argument of Lightning's `Trainer`."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    precision: str | int
    devices: Count | Literal[-1] | Annotated[list[Natural], MinLen(1)] | str
    loaders: Natural | None
    epochs: Count
    steps_per_epoch: Count
    batch_size: Count | None
    crop: FrameSize | None


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(StudyConfig, ABC):
    """The keys of a study that trains a network on a dataset.

    A subclass gives `model`, and any `backbone`, a `TypedDict` that allows other keys. Those go to
    the user's own `_target_`.
    """

    LEAST_BATCH: ClassVar[int] = 1
    """The fewest samples that a device's part of a batch may have."""

    data: Node
    checkpoint: str | None
    init_from: str | None
    compare_frames: bool
    model: Any
    trainer: TrainerConfig
    callbacks: dict[str, Node | None]
    optimizer: Node
    scheduler: Node

    @abstractmethod
    def check_model_choice(self) -> None:
        """Refuse another study's `model=`, and then a `train_dropout` that this model lacks.

        The schema cannot do the latter, or its complaint would hide the former.
        """

    @property
    def code(self) -> Code:
        """The user's own `model` and `backbone`, if any."""
        groups = {each.name for each in fields(self)} & {"model", "backbone"}
        return {key: self._others(key) for key in groups if "_target_" in getattr(self, key)}

    def ours(self, group: str) -> dict[str, Any]:
        """vidoubt's own keys of a group, without those for Lightning or the user's class."""
        schema: Any = next(each.type for each in fields(self) if each.name == group)
        return {k: v for k, v in getattr(self, group).items() if k in schema.__required_keys__}

    def device(self, cache: StageCache) -> Device:
        return choose_device(cache, self.trainer["accelerator"], self.trainer["precision"])

    def training(self, cache: StageCache, init_from: Path | None) -> Training:
        """The settings of training, with the device and precision that this machine gives."""
        accelerator, devices = self.trainer["accelerator"], self.trainer["devices"]
        ranks = count_ranks(cache, accelerator, devices)
        return self._training({**self.device(cache), "devices": devices}, ranks, init_from)

    def check_training(self, cache: StageCache) -> None:
        """Refuse bad settings. Devices are not checked: jobs may run on another machine."""
        self.check_model_choice()
        for group in ("model", "backbone"):
            if hasattr(self, group) and group not in self.code and (others := self._others(group)):
                known = [f"{group}.{key}" for key in self.ours(group)]
                raise unknown_key(f"{group}.{next(iter(others))}", known, f"this {group}")
        arguments = self._others("trainer")
        for key, (harmless, reason) in _REFUSED.items():
            if arguments.get(key) not in (None, harmless):
                raise InputError(f"trainer.{key}={arguments[key]} cannot be used: {reason}.")
        devices, precision = self.trainer["devices"], self.trainer["precision"]
        count = len(devices) if isinstance(devices, list) else devices
        self._batch_size(max(count, 1) if isinstance(count, int) else 1)
        given_file("init_from", self.init_from)
        for name, node in self.callbacks.items():
            if node and "_target_" not in node:
                raise InputError(
                    f"callbacks.{name} needs a _target_, or a callbacks= choice that has it."
                )
        is_stock = [self.optimizer, self.scheduler] == _STOCK_FACTORIES and precision == "auto"
        if arguments or self.callbacks or not is_stock:  # Or Lightning need not be imported.
            training = self._training({"precision": precision}, 1, None)
            cache.run(try_training, settings=vars(training), known=list(self.trainer))

    def training_idle_keys(self, *, is_trained: bool) -> list[Idle]:
        trainer = [f"trainer.{key}" for key in self.trainer if key not in _DEVICE_KEYS[:2]]
        # A checkpoint of the user's own class needs its `_target_`.
        network = [
            " ".join(f"{group}.{key}" for key in self.ours(group)) if group in self.code else group
            for group in ("model", "backbone")
        ]
        unused = " ".join([*network, "aggregator", *trainer, TRAINING_KEYS])
        watching = [key for key in trainer if key.removeprefix("trainer.") in _UNKEYED]
        return [
            Idle(True, "trainer.loaders", "but the speed", only_swept=True),
            Idle(True, " ".join(watching), "but what is shown", only_swept=True),
            Idle(not is_trained, unused, "as no network is trained"),
            Idle("max_epochs" in self.trainer, "trainer.epochs", "as trainer.max_epochs is given"),
            Idle("lr" in self.optimizer, "model.learning_rate", "as optimizer.lr is given"),
            Idle(
                "max_lr" in self.scheduler
                and self.scheduler.get("_target_", "").startswith("torch."),
                "model.learning_rate optimizer.lr",
                "as scheduler.max_lr is given",
            ),
            *self._unused_rates(),
            Idle(
                "weight_decay" in self.optimizer,
                "model.weight_decay",
                "as optimizer.weight_decay is given",
            ),
            Idle(
                self.model["train_dropout"] == "none" and "model" not in self.code,
                "model.dropout_rate model.dropout_channels",
                "with model.train_dropout=none",
                "model.train_dropout",
            ),
        ]

    def unnamed_keys(self, group: str, keys: Sequence[str]) -> list[Idle]:
        """Mark as idle those `keys` of a group that the user's own network has no argument for."""
        if not (node := self.code.get(group)):
            return []
        found = StageCache(Path(self.cache_dir)).run(
            find_unnamed, node=node, group=group, keys=keys
        )
        unnamed = " ".join(f"{group}.{key}" for key in read_record(found / "keys.json")["unnamed"])
        return [Idle(True, unnamed, f"as {node['_target_']} has no such argument")]

    def _unused_rates(self) -> list[Idle]:
        if (target := self.optimizer.get("_target_")) in _STOCK_OPTIMIZERS:
            return []
        found = StageCache(Path(self.cache_dir)).run(find_unused_rates, optimizer=self.optimizer)
        unused = " ".join(read_record(found / "keys.json")["unused"])
        return [Idle(True, unused, f"as {target} has no such argument")]

    def _others(self, group: str) -> dict[str, Any]:
        ours = self.ours(group)
        return {key: value for key, value in getattr(self, group).items() if key not in ours}

    def _training(self, device: dict[str, Any], ranks: int, init_from: Path | None) -> Training:
        sampling = self.ours("trainer") | {"batch_size": self._batch_size(ranks)}
        return Training(
            arguments={"max_epochs": sampling.pop("epochs"), **self._others("trainer"), **device},
            sampling={key: value for key, value in sampling.items() if key not in _DEVICE_KEYS},
            callbacks={name: node for name, node in self.callbacks.items() if node},
            optimizer=self.optimizer,
            scheduler=self.scheduler,
            ranks=ranks,
            seed=self.seed,
            init_from=init_from,
        )

    def _batch_size(self, ranks: int) -> int:
        """The batch size, which the devices must be able to split. Null is the smallest such."""
        least = self.LEAST_BATCH
        size = self.trainer["batch_size"] or least * ranks
        if size < least:
            raise InputError(f"trainer.batch_size should be {least} or more, for batch norm.")
        if size % ranks or size < least * ranks:
            raise InputError(
                f"The devices split each batch, so trainer.batch_size={size} must be a multiple of "
                f"trainer.devices={ranks}, and at least {least * ranks}."
            )
        return size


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
        unkeyed = (*_UNKEYED, "devices", "callbacks")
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


def check_monitors(callbacks: Mapping[str, Node | None], scores: Sequence[str]) -> None:
    """Refuse a callback that watches what the model does not log. A user's callback may log it."""
    nodes = {name: node for name, node in callbacks.items() if node}
    if all(node.get("_target_", "").startswith("pytorch_lightning.") for node in nodes.values()):
        for name, node in nodes.items():
            if node.get("monitor") not in (None, "auto", "epoch", "step", *scores):
                raise InputError(
                    f"callbacks.{name}.monitor={node['monitor']} is not logged. This model logs "
                    f"{', '.join(scores)}; auto is {scores[0]}."
                )


def given_file(key: str, path: str | None) -> Path | None:
    """The file that a key names, if it names one."""
    if not path:
        return None
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"{key}: {file} is not a file.")
    return file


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
