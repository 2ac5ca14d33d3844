"""What the studies share about training a network: its settings, and the cached stage's call."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.errors import InputError
from vidoubt.store.formats import read_record
from vidoubt.studies.config import Idle, Node, StudyConfig
from vidoubt.studies.logger import JobLogger


class TrainerConfig(TypedDict):
    accelerator: Literal["auto", "cpu", "cuda", "mps"]
    precision: Literal["auto", "32-true", "bf16-mixed", "16-mixed"]
    devices: Count
    loaders: Natural | None
    epochs: Count
    steps_per_epoch: Count
    batch_size: Count
    crop: FrameSize | None


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(StudyConfig):
    """The keys of `conf/common/network.yaml`, for a study that trains a network on a dataset."""

    data: Node
    checkpoint: str | None
    compare_frames: bool


def training_idle_keys(
    model: Mapping[str, Any], trainer: Mapping[str, Any], *, is_trained: bool
) -> list[Idle]:
    """`is_trained` says whether the job trains its network."""
    inference = ("accelerator", "precision")
    training = " ".join(f"trainer.{key}" for key in trainer if key not in inference)
    return [
        Idle(True, "trainer.loaders", "but the speed", only_swept=True),
        Idle(not is_trained, f"model backbone aggregator {training}", "as no network is trained"),
        Idle(
            model["train_dropout"] == "none",
            "model.dropout_rate model.dropout_channels",
            "with model.train_dropout=none",
            "model.train_dropout",
        ),
    ]


def check_batches(trainer: TrainerConfig, least: int = 1) -> None:
    """`least` is the fewest samples that a device's part may have."""
    size, devices = trainer["batch_size"], trainer["devices"]
    if size < least:
        raise InputError(f"trainer.batch_size should be {least} or more, for batch norm.")
    if size % devices or size < least * devices:
        raise InputError(
            f"The devices split each batch, so trainer.batch_size={size} must be a multiple of "
            f"trainer.devices={devices}, and at least {least * devices}."
        )


def given_file(key: str, path: str | None) -> Path | None:
    """The file that a key names, if it names one."""
    if not path:
        return None
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"{key}: {file} is not a file.")
    return file


def log_training(trained: Path, logger: JobLogger, prefix: str) -> None:
    epochs = read_record(trained / "training.json")["epochs"]
    logger.replay(prefix, enumerate(epochs))
