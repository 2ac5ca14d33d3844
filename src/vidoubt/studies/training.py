"""What the studies share about their networks: the config of training, and the user's own classes.

Lightning is imported only inside stages, so that a job whose network is cached never waits for it.
"""

import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypedDict

from annotated_types import MinLen
from pydantic import with_config

from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache, find_targets
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.building import build, check_node, locate, signature
from vidoubt.studies.config import Idle, Node, StudyConfig, parse, unknown_key
from vidoubt.studies.device import Device, choose_device, count_ranks
from vidoubt.studies.logger import JobLogger
from vidoubt.training.history import logged_rows

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule

    from vidoubt.models.base import StoredModel

log = logging.getLogger(__name__)

Code = dict[str, Node]
"""The user's own `model` or `backbone`: each `_target_`, with the keys that are not vidoubt's."""

TRAINING_KEYS = "callbacks optimizer scheduler init_from"
"""The top-level keys, besides `model` and `trainer`, that only training reads."""

_DEVICE_KEYS = ("accelerator", "precision", "devices")
_STOCK_FACTORIES = [
    {"_target_": "torch.optim.AdamW", "_partial_": True},
    {"_target_": "vidoubt.models.base.warmup_linear", "_partial_": True},
]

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
    # A key, the one value that is of no harm, and the reason.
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
class NetworkConfig(StudyConfig):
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

    @property
    def code(self) -> Code:
        groups = {each.name for each in fields(self)} & {"model", "backbone"}
        return {key: self._others(key) for key in groups if "_target_" in getattr(self, key)}

    def ours(self, group: str) -> dict[str, Any]:
        """The keys of a group that its schema has."""
        schema: Any = next(each.type for each in fields(self) if each.name == group)
        return {k: v for k, v in getattr(self, group).items() if k in schema.__required_keys__}

    def device(self, cache: StageCache) -> Device:
        return choose_device(cache, self.trainer["accelerator"], self.trainer["precision"])

    def training(self, cache: StageCache, init_from: Path | None) -> Training:
        """The settings on this machine."""
        accelerator, devices = self.trainer["accelerator"], self.trainer["devices"]
        ranks = count_ranks(cache, accelerator, devices)
        return self._training({**self.device(cache), "devices": devices}, ranks, init_from)

    def check_training(self, cache: StageCache) -> None:
        """Refuse what no machine could run: a launch may start where there is no GPU."""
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
        """Those of our `keys` that are lost if the user's own network takes the place of ours."""
        if not (node := self.code.get(group)):
            return []
        found = StageCache(Path(self.cache_dir)).run(
            find_unnamed, node=node, group=group, keys=keys
        )
        unnamed = " ".join(f"{group}.{key}" for key in read_record(found / "keys.json")["unnamed"])
        return [Idle(True, unnamed, f"as {node['_target_']} has no such argument")]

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
        """Refuse one that the devices cannot split. Null is the smallest that they can."""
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
    """How to train, as a stage's argument. What only watches training is no part of its key."""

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
        unkeyed = (*_UNKEYED, "devices")
        return vars(self) | {
            "arguments": {k: v for k, v in self.arguments.items() if k not in unkeyed},
            "sampling": self.sampling | {"loaders": None},
            # A folder would count by its files, which the callback is about to write.
            "callbacks": [
                node | {"dirpath": f"at {node.get('dirpath')}"}
                for node in self.callbacks.values()
                if not node["_target_"].endswith(_UNKEYED_CALLBACKS)
            ],
        }

    def data_arguments(self, *more: str) -> dict[str, Any]:
        """Those that every data module takes, and `more` keys of `trainer`."""
        keys = ("batch_size", "steps_per_epoch", "crop", "loaders", *more)
        return {key: self.sampling[key] for key in keys} | {"seed": self.seed}

    def factories(self) -> dict[str, Any]:
        """A model's `optimizer` and `scheduler` arguments."""
        nodes = {"optimizer": self.optimizer, "scheduler": self.scheduler}
        return {
            key: _factory(node, key) if node or key == "optimizer" else None
            for key, node in nodes.items()
        }

    def trainer_arguments(self, monitor: str) -> dict[str, Any]:
        """With each `_target_` built. A callback's `monitor: auto` becomes `monitor`."""
        built = {key: _built(value, f"trainer.{key}") for key, value in self.arguments.items()}
        callbacks = _listed(built.get("callbacks"))
        for name, node in self.callbacks.items():
            settled = node | {"monitor": monitor} if node.get("monitor") == "auto" else node
            callbacks.append(_built(settled, f"callbacks.{name}"))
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
        from vidoubt.training.trainer import train

        if self.init_from:
            _report_left(self.init_from, model.init_from(self.init_from), len(model.state_dict()))
        arguments = self.trainer_arguments(model.MONITOR)
        loggers, own = logs.start(), arguments.pop("logger", True)
        if own is not True:
            loggers = [*loggers, *_listed(own)] if own else []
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
        """Call this with the stage's folder. Returns the number of epochs that were trained."""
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
        parameters = signature(scheduler, "scheduler").parameters
        offered = [key for key in ("total_steps", "T_max") if key not in scheduler]
        check_node(scheduler | {"_partial_": False}, "scheduler", [*list(parameters)[:1], *offered])
    arguments = training.trainer_arguments("score")
    arguments.pop("logger", None)
    check_trainer(folder, **arguments)


def find_unnamed(folder: Path, *, node: Node, group: str, keys: Sequence[str]) -> None:
    """Stage: list the `keys` that `own_part` would not pass on. A subclass of ours gets all."""
    from vidoubt.models.base import StoredModel

    named = keys if _is_subclass(locate(node, group), StoredModel) else signature(node).parameters
    write_record(folder / "keys.json", {"unnamed": [key for key in keys if key not in named]})


def check_monitors(callbacks: Mapping[str, Node | None], scores: Sequence[str]) -> None:
    """Refuse a callback that watches what the model does not log. A user's callback may log it."""
    nodes = {name: node for name, node in callbacks.items() if node}
    if all(node["_target_"].startswith("pytorch_lightning.") for node in nodes.values()):
        for name, node in nodes.items():
            if node.get("monitor") not in (None, "auto", "epoch", "step", *scores):
                raise InputError(
                    f"callbacks.{name}.monitor={node['monitor']} is not logged. This model logs "
                    f"{', '.join(scores)}; auto is {scores[0]}."
                )


def build_network[Model: StoredModel](
    kind: type[Model], settings: Mapping[str, Any], code: Code, **arguments: Any
) -> Model:
    """Build one of vidoubt's models, or the user's subclass of it, or it with the user's network.

    Args:
        settings: vidoubt's keys under `model`.
        arguments: Those that do not come from that group.
    """
    if "model" not in code:
        return kind(**settings, **arguments)
    node = code["model"]
    try:
        if _own_subclass(kind, code):
            return build(node, "model", **settings, **arguments)
        return kind(**settings, **arguments | {"network": own_part(node, settings, "model")})
    except TypeError as error:
        raise InputError(f"model._target_={node['_target_']} cannot be built: {error}") from error


def load_network[Model: StoredModel](kind: type[Model], checkpoint: Path, code: Code) -> Model:
    """Open a checkpoint with the user's classes that the config names. The file names none."""
    parts = {
        argument: _factory(code[key], key)
        for key, argument in {"model": "network", "backbone": "backbone"}.items()
        if key in code
    }
    if subclass := _own_subclass(kind, code):
        # The checkpoint has its plain arguments.
        objects = parts.pop("network").keywords.items()
        parts |= {key: each for key, each in objects if any(find_targets(code["model"][key]))}
    return (subclass or kind).load(checkpoint, **parts)


def own_part(node: Node, settings: Mapping[str, Any], key: str) -> Any:
    """A factory of the user's network, which gets those of our `settings` that it names."""
    named = {name: each for name, each in settings.items() if name in signature(node).parameters}
    return _factory(node | named, key)


def given_file(key: str, path: str | None) -> Path | None:
    """The file that a key names, if it names one."""
    if not path:
        return None
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"{key}: {file} is not a file.")
    return file


def _factory(node: Node, key: str) -> partial[Any]:
    """A plain `partial`. Hydra's own cannot be pickled for DDP ranks, and hides its keywords."""
    bound = build(node | {"_partial_": True}, key)
    while isinstance(bound.func, partial):
        bound = bound.func
    return partial(bound.func, *bound.args, **bound.keywords)


def _own_subclass[Model](kind: type[Model], code: Code) -> type[Model] | None:
    if "model" not in code:
        return None
    target = locate(code["model"], "model")
    if _is_subclass(target, kind):
        return target
    if "network" in inspect.signature(kind).parameters:
        return None
    raise InputError(
        f"model._target_={code['model']['_target_']} must be a subclass of {kind.__module__}."
        f"{kind.__name__}. Give a CNN as backbone._target_, and a trained detector as detector=."
    )


def _is_subclass(target: Any, kind: type) -> bool:
    return isinstance(target, type) and issubclass(target, kind)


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


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []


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
