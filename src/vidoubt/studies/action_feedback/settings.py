"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.camera.policies import THRESHOLDS
from vidoubt.errors import InputError
from vidoubt.models.placement import ACT_PLACEMENTS, APART, STREAMS
from vidoubt.studies.feedback.settings import LOOP_RULES, loop_idle_keys
from vidoubt.studies.rules import (
    POSITIVE,
    TEXT,
    UNIT,
    Idle,
    Rule,
    check_rules,
    one_of,
    optional,
    whole,
)
from vidoubt.studies.settings import check_data, check_groups

RULES = {
    **LOOP_RULES,
    "stream": one_of(*STREAMS),
    "aggregator": one_of("conv", "mean", "lstm"),
    "policy.name": one_of(*(name for name in THRESHOLDS if name != "learned")),
    "dropout": one_of(*ACT_PLACEMENTS, APART),
    "flow_checkpoint": optional(TEXT),
    "flow_folder": optional(TEXT),
    "tubelet_iou": UNIT,
    **{f"tubes.{name}": UNIT for name in ("link_iou", "min_score", "tube_iou")},
    **{f"tubes.{name}": UNIT for name in ("any_class_iou", "class_iou")},
    **{f"tubes.{name}": whole(1) for name in ("min_frames", "most", "most_per_class")},
    "tubes.patience": optional(whole(1)),
    "model.frames": whole(1),
    "model.train_dropout": one_of(*ACT_PLACEMENTS),
    "model.spatial_share": Rule("above 0, up to 1", lambda v: POSITIVE.holds(v) and v <= 1),
    "trainer.key_frames": optional(whole(1)),
    "trainer.stored_frames": whole(1),
}


def idle_keys(config: dict[str, Any]) -> list[Idle]:
    streams, sites = STREAMS[config["stream"]], ACT_PLACEMENTS[config["model"]["train_dropout"]]
    return [
        *loop_idle_keys(config, is_trained=not (config["checkpoint"] or config["flow_checkpoint"])),
        Idle("flow" not in streams, "flow_checkpoint flow_folder", "with stream=rgb", "stream"),
        Idle("rgb" not in streams, "checkpoint backbone.frozen", "with stream=flow", "stream"),
        Idle(
            "spatial" not in sites,
            "model.spatial_share",
            "without spatial dropout in training",
            "model.train_dropout",
        ),
    ]


def check_settings(config: dict[str, Any]) -> None:
    check_groups(config, {"model": "frames", "trainer": "key_frames", "backbone": "architecture"})
    check_rules(config, RULES)
    check_data(config["data"])
    if config["dropout"] == APART and config["policy"]["mbps"]:
        raise InputError("policy.mbps needs one set of regions, and dropout=apart has two.")
