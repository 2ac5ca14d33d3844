"""The settings that every study has."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidoubt.data.footage.records import MODALITIES
from vidoubt.data.records import SPLITS
from vidoubt.errors import InputError
from vidoubt.store.cache import Artifact
from vidoubt.studies.rules import (
    ANYTHING,
    FLAG,
    PASSED_ON,
    POSITIVE,
    SHARE,
    SIZE,
    TARGET,
    TEXT,
    Idle,
    Rule,
    at_least,
    check_names,
    one_of,
    optional,
    whole,
)

COMMON_RULES = {
    **dict.fromkeys(("study", "name", "launch"), ANYTHING),
    "then": optional(TEXT),
    "workers": Rule("-1 or at least 1", lambda value: value == -1 or whole(1).holds(value)),
    "seed": Rule("a whole number from 0 to 2³¹", lambda v: whole(0).holds(v) and v <= 2**31),
    "cache_dir": TEXT,
    "checkpoint": optional(TEXT),
    "compare_frames": FLAG,
    "trials": whole(1),
    **{f"limit.{key}": optional(whole(1)) for key in ("videos", "frames", "values")},
    "data": TARGET,
    "data.seed": whole(0),
    "data.frames": whole(1),
    **{f"data.videos.{role}": whole(0) for role in SPLITS},
    **{f"data.shares.{role}": at_least(0) for role in SPLITS},
    "model.dropout_rate": SHARE,
    "model.learning_rate": POSITIVE,
    "trainer.accelerator": one_of("auto", "cpu", "cuda", "mps"),
    "trainer.precision": one_of("auto", "32-true", "bf16-mixed", "16-mixed"),
    "trainer.devices": whole(1),
    "trainer.loaders": optional(whole(0)),
    "trainer.epochs": whole(1),
    "trainer.steps_per_epoch": whole(1),
    "trainer.batch_size": whole(1),
    "trainer.crop": optional(SIZE),
    "logger": PASSED_ON,
    "logger.mode": one_of("offline", "online", "disabled"),
}

_BY_LISTS = (".read_camel", ".read_mot")
_DATA_TABLES = {
    **dict.fromkeys(("videos", "shares", "sequences"), SPLITS),
    **dict.fromkeys(("names", "frame_names", "label_names"), MODALITIES),
}


def common_idle_keys(config: Mapping[str, Any], *, is_trained: bool) -> list[Idle]:
    """`is_trained` says whether the job trains its network."""
    data, has_dropout = config["data"], config["model"]["train_dropout"] != "none"
    inference = ("accelerator", "precision")
    training = " ".join(f"trainer.{key}" for key in config["trainer"] if key not in inference)
    return [
        Idle(True, "name launch then limit.values", "as a launch has one value", only_swept=True),
        Idle(True, "workers trainer.loaders", "but the speed", only_swept=True),
        Idle(".footage.generated." in data["_target_"], "compare_frames", "with generated footage"),
        Idle(not is_trained, f"model backbone aggregator {training}", "as no network is trained"),
        Idle(
            not has_dropout,
            "model.dropout_rate model.dropout_channels",
            "with model.train_dropout=none",
            "model.train_dropout",
        ),
        Idle(
            data["_target_"].endswith(_BY_LISTS) and isinstance(data.get("sequences"), Mapping),
            "data.shares",
            "as data.sequences gives the roles",
        ),
    ]


def check_data(data: Mapping[str, Any]) -> None:
    """A reader's signature tells its keys, but not those of its tables by role or modality."""
    for key, names in _DATA_TABLES.items():
        if data["_target_"].startswith("vidoubt.") and isinstance(table := data.get(key), dict):
            check_names(f"data.{key}", table, names, "this data")


def check_groups(config: Mapping[str, Any], telltales: Mapping[str, str]) -> None:
    """The studies share config groups, so a choice may be another study's. A key tells."""
    for group, key in telltales.items():
        if key not in config.get(group, {}):
            raise InputError(
                f"Choose a {group}= that suits the {config['study']} study: one with {group}.{key}."
            )


def check_batches(trainer: Mapping[str, Any], least: int = 1) -> None:
    """`least` is the fewest samples that a device's part may have."""
    size, devices = trainer["batch_size"], trainer["devices"]
    if devices > 1 and (size % devices or size < least * devices):
        raise InputError(
            f"The devices split each batch, so trainer.batch_size={size} must be a multiple of "
            f"trainer.devices={devices}, and at least {least * devices}."
        )


def given_file(key: str, path: str | None) -> Artifact | None:
    if not path:
        return None
    if not (file := Path(path).expanduser()).is_file():
        raise InputError(f"{key}: {file} is not a file.")
    return Artifact.of_file(file)
