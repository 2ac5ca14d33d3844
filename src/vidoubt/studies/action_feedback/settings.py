"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.camera.policies import THRESHOLDS
from vidoubt.errors import InputError
from vidoubt.models.fusion import STREAMS
from vidoubt.models.placement import ACT_PLACEMENTS, APART
from vidoubt.studies.feedback.settings import LOOP_RULES
from vidoubt.studies.rules import POSITIVE, TEXT, UNIT, Rule, check_rules, one_of, optional, whole
from vidoubt.studies.settings import check_groups

_RULES = {
    **LOOP_RULES,
    "stream": one_of(*STREAMS),
    "aggregator": one_of("conv", "mean", "lstm"),
    "policy.name": one_of(*(name for name in THRESHOLDS if name != "learned")),
    "dropout": one_of(*ACT_PLACEMENTS, APART),
    "flow_checkpoint": optional(TEXT),
    "flow_folder": optional(TEXT),
    "tubelet_iou": UNIT,
    **{f"tubes.{name}": UNIT for name in ("link_iou", "min_score", "tube_iou")},
    "tubes.min_frames": whole(1),
    "model.frames": whole(1),
    "model.train_dropout": one_of(*ACT_PLACEMENTS),
    "model.spatial_share": Rule("above 0, up to 1", lambda v: POSITIVE.holds(v) and v <= 1),
    "trainer.key_frames": optional(whole(1)),
    "trainer.stored_frames": whole(1),
}


def check_settings(config: dict[str, Any]) -> None:
    check_groups(config, {"model": "frames", "trainer": "key_frames", "backbone": "architecture"})
    check_rules(config, _RULES)
    if config["dropout"] == APART and config["policy"]["mbps"]:
        raise InputError("policy.mbps needs one set of regions, and dropout=apart has two.")
