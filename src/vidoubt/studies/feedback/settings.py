"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.camera.policies import THRESHOLDS
from vidoubt.data.footage.records import MODALITIES
from vidoubt.errors import InputError
from vidoubt.models.placement import DETECTOR_PLACEMENTS
from vidoubt.studies.rules import (
    FLAG,
    POSITIVE,
    SHARE,
    SIZE,
    TEXT,
    UNIT,
    Rule,
    at_least,
    check_rules,
    list_of,
    one_of,
    optional,
    whole,
)
from vidoubt.studies.settings import COMMON_RULES, check_groups

LOOP_RULES = {
    **COMMON_RULES,
    "uncertainty": one_of("auto", "model", "moments", "data", "none"),
    "trials": optional(whole(1)),
    "dropout": one_of(*DETECTOR_PLACEMENTS),
    "merge": one_of("anchor", "cluster"),
    "cluster_iou": UNIT,
    "noise": UNIT,
    "suppression.score_floor": SHARE,
    "suppression.nms_iou": UNIT,
    "suppression.most": whole(1),
    **{f"sensor.{control}": FLAG for control in ("spatial", "temporal", "alternate")},
    "sensor.n_spatial": whole(1),
    "sensor.n_temporal": whole(1),
    **{f"{group}.modality": optional(one_of(*MODALITIES)) for group in ("sensor", "policy")},
    "policy.name": one_of(*THRESHOLDS),
    **{f"policy.{name}": UNIT for name in THRESHOLDS["hybrid"]},
    "policy.th_worth": POSITIVE,
    "policy.thrift": at_least(0),
    "policy.mbps": optional(POSITIVE),
    "quality.file": optional(TEXT),
    "quality.frames": whole(4),
    "detector": Rule("null, or settings with a _target_", lambda value: value is None),
    "policy.scale": one_of("frame", "classes"),
    "regions.margin": at_least(0),
    "regions.max_misses": whole(0),
    "regions.min_iou": SHARE,
    "host.threshold": optional(UNIT),
    "host.sort.min_iou": SHARE,
    "host.sort.min_hits": whole(0),
    "host.sort.max_misses": whole(0),
    "host.ap_rule": one_of("trapezoid", "voc"),
    "host.min_iou": SHARE,
    "film.videos": whole(0),
    "film.frames": whole(1),
    "data.size": SIZE,
    "data.height": optional(whole(1)),
    "data.fps": optional(POSITIVE),
    "backbone.architecture": TEXT,
    "backbone.weights": optional(TEXT),
    "backbone.s1l0": FLAG,
    "backbone.frozen": list_of(TEXT),
    "model.top_down": optional(whole(2)),
    "model.anchor_sizes": list_of(POSITIVE, least=4),
    "model.anchor_ratios": list_of(POSITIVE, least=1),
    "model.match_iou": SHARE,
    "model.negatives_per_positive": whole(1),
    "model.learn_variance": FLAG,
    "model.train_dropout": one_of(*DETECTOR_PLACEMENTS),
    "model.dropout_channels": FLAG,
    "model.backbone_rate": at_least(0),
    "model.weight_decay": at_least(0),
    # Batch norm needs two values, and the coarsest map of a crop has one.
    "trainer.batch_size": whole(2),
    "trainer.zoom": list_of(POSITIVE, least=2, most=2),
    "trainer.frame_step": whole(1),
    "trainer.validation_frames": whole(1),
}


_USUAL_TRIALS = 40


def settled(config: dict[str, Any]) -> dict[str, Any]:
    """`uncertainty=auto` takes one pass, unless a setting asks for what only trials can give."""
    needs_trials = (
        config["trials"]
        or config["dropout"] not in ("backbone", "temporal")
        or config.get("merge") == "cluster"
    )
    automatic = "model" if needs_trials else "moments"
    uncertainty = automatic if config["uncertainty"] == "auto" else config["uncertainty"]
    return config | {"uncertainty": uncertainty, "trials": config["trials"] or _USUAL_TRIALS}


def check_settings(config: dict[str, Any]) -> None:
    check_groups(
        config, {"model": "anchor_sizes", "trainer": "frame_step", "backbone": "architecture"}
    )
    if "frames" in config["model"]:
        raise InputError("This model= detects actions. Use experiment=action_feedback.")
    if isinstance(own := config["detector"], dict) and (
        "_target_" not in own or config["checkpoint"]
    ):
        raise InputError("detector needs a _target_, and takes the place of checkpoint.")
    check_rules(config, LOOP_RULES)
