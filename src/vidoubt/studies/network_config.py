"""The config keys that the studies which train a network share, and their checks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypedDict

from annotated_types import MinLen
from pydantic import with_config

from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.config import Idle, Node, StudyConfig, unknown_key
from vidoubt.studies.device import Device, choose_device, count_ranks
from vidoubt.studies.own_networks import Code, find_unnamed
from vidoubt.studies.training import UNKEYED, Training, find_unused_rates, try_training

TRAINING_KEYS = "callbacks optimizer scheduler init_from"
"""The top-level keys, besides `model` and `trainer`, that only training reads."""

_DEVICE_KEYS = ("accelerator", "precision", "devices")
_STOCK_FACTORIES = [
    {"_target_": "torch.optim.AdamW", "_partial_": True},
    {"_target_": "vidoubt.models.base.warmup_linear", "_partial_": True},
]

_STOCK_OPTIMIZERS = ("torch.optim.AdamW", "torch.optim.Adam", "torch.optim.SGD")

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
        watching = [key for key in trainer if key.removeprefix("trainer.") in UNKEYED]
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
