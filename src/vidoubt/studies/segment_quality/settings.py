"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.errors import InputError
from vidoubt.models.placement import FORECASTER_PLACEMENTS
from vidoubt.studies.building import build
from vidoubt.studies.rules import (
    ANYTHING,
    FLAG,
    POSITIVE,
    SHARE,
    SIZE,
    TARGET,
    Idle,
    Rule,
    check_rules,
    list_of,
    one_of,
    optional,
    whole,
)
from vidoubt.studies.settings import (
    COMMON_RULES,
    check_batches,
    check_data,
    check_groups,
    common_idle_keys,
)

RULES = {
    **COMMON_RULES,
    "strength": one_of("weak", "strong"),
    "horizon": whole(1),
    "dropout": one_of(*FORECASTER_PLACEMENTS),
    "stability_reference": one_of("first", "last"),
    "features": one_of("paper", "extended"),
    "cell_states": optional(whole(0)),
    "history": whole(0),
    "max_history": whole(0),
    "baselines": list_of(one_of("naive", "entropy", "u", "u_history")),
    # The tracker checks their values.
    **{f"tracker.{key}": ANYTHING for key in ("c_near", "c_over", "c_dist", "c_lin", "lr")},
    "tracker.track_all": FLAG,
    **dict.fromkeys(("meta", "baseline_meta", "split"), TARGET),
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


def idle_keys(config: dict[str, Any]) -> list[Idle]:
    baselines = set(config["baselines"])
    return [
        *common_idle_keys(config, is_trained=not config["checkpoint"]),
        Idle(bool(config["checkpoint"]), "strength", "as no network is trained"),
        # It must still lie within trainer.epochs.
        Idle(
            config["strength"] == "strong",
            "trainer.weak_epoch",
            "with strength=strong",
            only_swept=True,
        ),
        Idle(config["dropout"] == "none", "trials", "with dropout=none", "dropout"),
        Idle(
            config["cell_states"] == 0, "stability_reference", "with cell_states=0", "cell_states"
        ),
        # The u_history baseline and the saved meta model's monitor still track.
        Idle(config["history"] == 0, "tracker", "with history=0", only_swept=True),
        Idle(
            "u_history" not in baselines,
            "max_history",
            "without the u_history baseline",
            only_swept=True,
        ),
        Idle(baselines <= {"naive"}, "baseline_meta", "with these baselines", "baselines"),
    ]


def check_settings(config: dict[str, Any]) -> None:
    check_groups(config, {"model": "context", "trainer": "weak_epoch"})
    check_data(config["data"])
    keeps_size = config["data"]["_target_"].endswith("read_folder")
    check_rules(config, RULES | {"data.size": optional(SIZE) if keeps_size else SIZE})
    build(config["split"], "split")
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
