"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.errors import InputError
from vidoubt.models.placement import FORECASTER_PLACEMENTS
from vidoubt.studies.rules import (
    POSITIVE,
    SHARE,
    SIZE,
    Rule,
    check_rules,
    list_of,
    one_of,
    optional,
    whole,
)
from vidoubt.studies.settings import COMMON_RULES, check_batches, check_groups

_RULES = {
    **COMMON_RULES,
    "workers": Rule("-1 or at least 1", lambda value: value == -1 or whole(1).holds(value)),
    "strength": one_of("weak", "strong"),
    "horizon": whole(1),
    "dropout": one_of(*FORECASTER_PLACEMENTS),
    "stability_reference": one_of("first", "last"),
    "features": one_of("paper", "extended"),
    "cell_states": optional(whole(0)),
    "history": whole(0),
    "max_history": whole(0),
    "baselines": list_of(one_of("naive", "entropy", "u", "u_history")),
    "data.smoothing": Rule("an odd whole number", lambda v: whole(1).holds(v) and v % 2 == 1),
    "data.class_axis": one_of(0, 1, 2, -1),
    "data.ignore": list_of(whole(-1)),
    "data.things": list_of(whole(0)),
    "data.margin": whole(0),
    "model.context": whole(1),
    "model.features": list_of(whole(1), least=1),
    "model.reach": optional(list_of(whole(0), least=2, most=2)),
    "model.train_dropout": one_of(*FORECASTER_PLACEMENTS),
    "trainer.weak_epoch": whole(1),
    "trainer.validation_clips": whole(1),
    "split.gap": whole(0),
    "split.count": whole(2),
    "split.rows": whole(10),
    "split.validation": SHARE,
    "split.test": SHARE,
    "meta.penalties": list_of(POSITIVE, least=1),
    "meta.epochs": whole(1),
    "meta.patience": whole(1),
}


def check_settings(config: dict[str, Any]) -> None:
    check_groups(config, {"model": "context", "trainer": "weak_epoch"})
    keeps_size = config["data"]["_target_"].endswith("read_folder")
    check_rules(config, _RULES | {"data.size": optional(SIZE) if keeps_size else SIZE})
    longest = config["max_history"] if "u_history" in config["baselines"] else 0
    longest = max(longest, config["history"])
    if longest > (gap := config["split"].get("gap", longest)):
        raise InputError(
            f"A history of {longest} frames would reach across split.gap={gap} into the test "
            "frames. The gap follows max_history; raise that."
        )
    check_batches(trainer := config["trainer"])
    if trainer["weak_epoch"] > trainer["epochs"]:
        raise InputError(
            f"trainer.weak_epoch={trainer['weak_epoch']} lies after the last of "
            f"trainer.epochs={trainer['epochs']}."
        )
