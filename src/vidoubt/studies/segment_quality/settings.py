"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.data.records import ROLES
from vidoubt.errors import InputError
from vidoubt.models.placement import FORECASTER_PLACEMENTS
from vidoubt.studies.rules import (
    SHARE,
    TEXT,
    Rule,
    at_least,
    check_rules,
    list_of,
    one_of,
    optional,
    whole,
)

_SIZE = list_of(whole(1), least=2, most=2)
_POSITIVE = Rule("a number above 0", lambda value: at_least(0).holds(value) and value > 0)

_RULES = {
    "seed": Rule("a whole number from 0 to 2³¹", lambda v: whole(0).holds(v) and v <= 2**31),
    "workers": Rule("-1 or at least 1", lambda value: value == -1 or whole(1).holds(value)),
    "cache_dir": TEXT,
    "checkpoint": optional(TEXT),
    "strength": one_of("weak", "strong"),
    "horizon": whole(1),
    "dropout": one_of(*FORECASTER_PLACEMENTS),
    "trials": whole(1),
    "stability_reference": one_of("first", "last"),
    "cell_states": optional(whole(0)),
    "history": whole(0),
    "max_history": whole(0),
    "baselines": list_of(one_of("naive", "entropy", "u", "u_history")),
    **{f"limit.{key}": optional(whole(1)) for key in ("videos", "frames", "values")},
    "data.seed": whole(0),
    "data.frames": whole(1),
    "data.smoothing": Rule("an odd whole number", lambda v: whole(1).holds(v) and v % 2 == 1),
    "data.class_axis": one_of(0, 1, 2, -1),
    "data.ignore": list_of(whole(-1)),
    "data.things": list_of(whole(0)),
    "data.margin": whole(0),
    **{f"data.videos.{role}": whole(0) for role in ROLES},
    **{f"data.shares.{role}": at_least(0) for role in ROLES},
    "model.context": whole(1),
    "model.features": list_of(whole(1), least=1),
    "model.reach": optional(list_of(whole(0), least=2, most=2)),
    "model.train_dropout": one_of(*FORECASTER_PLACEMENTS),
    "model.dropout_rate": SHARE,
    "model.learning_rate": _POSITIVE,
    "trainer.accelerator": one_of("auto", "cpu", "cuda", "mps"),
    "trainer.precision": one_of("auto", "32-true", "bf16-mixed", "16-mixed"),
    "trainer.epochs": whole(1),
    "trainer.weak_epoch": whole(1),
    "trainer.steps_per_epoch": whole(1),
    "trainer.batch_size": whole(1),
    "trainer.crop": optional(_SIZE),
    "trainer.validation_clips": whole(1),
    "split.gap": whole(0),
    "split.count": whole(2),
    "split.block": whole(1),
    "split.rows": whole(10),
    "split.validation": SHARE,
    "split.test": SHARE,
    "meta.penalties": list_of(_POSITIVE, least=1),
    "meta.epochs": whole(1),
    "meta.patience": whole(1),
    "logger.mode": one_of("offline", "online", "disabled"),
}


def check_settings(config: dict[str, Any]) -> None:
    keeps_size = config["data"]["_target_"].endswith("read_folder")
    check_rules(config, _RULES | {"data.size": optional(_SIZE) if keeps_size else _SIZE})
    longest = config["max_history"] if "u_history" in config["baselines"] else 0
    longest = max(longest, config["history"])
    if longest > (gap := config["split"].get("gap", longest)):
        raise InputError(
            f"A history of {longest} frames would reach across split.gap={gap} into the test "
            "frames. The gap follows max_history; raise that."
        )
    trainer = config["trainer"]
    if trainer["weak_epoch"] > trainer["epochs"]:
        raise InputError(
            f"trainer.weak_epoch={trainer['weak_epoch']} lies after the last of "
            f"trainer.epochs={trainer['epochs']}."
        )
