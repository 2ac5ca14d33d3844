"""Check a job's settings before any work starts."""

from typing import Any

from vidoubt.camera.policies import PER_BIT, THRESHOLDS
from vidoubt.data.footage.records import MODALITIES
from vidoubt.errors import InputError
from vidoubt.models.placement import DETECTOR_PLACEMENTS
from vidoubt.studies.building import bind, build
from vidoubt.studies.rules import (
    FLAG,
    PASSED_ON,
    POSITIVE,
    SHARE,
    SIZE,
    TARGET,
    TEXT,
    UNIT,
    Idle,
    at_least,
    check_rules,
    list_of,
    one_of,
    optional,
    whole,
)
from vidoubt.studies.settings import COMMON_RULES, check_data, check_groups, common_idle_keys

LOOP_RULES = {
    **COMMON_RULES,
    "uncertainty": one_of("auto", "model", "moments", "data", "none"),
    "trials": optional(whole(1)),
    "dropout": one_of(*DETECTOR_PLACEMENTS),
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
    "policy.scale": one_of("frame", "classes"),
    "regions.margin": at_least(0),
    "regions.max_misses": whole(0),
    "regions.min_iou": SHARE,
    "host.threshold": optional(UNIT),
    "host.ap_rule": one_of("trapezoid", "voc"),
    "host.min_iou": SHARE,
    "film.videos": whole(0),
    "film.frames": whole(1),
    "data.size": SIZE,
    "data.height": optional(whole(1)),
    "data.fps": optional(POSITIVE),
    "backbone.architecture": TEXT,
    "backbone.weights": optional(TEXT),
    "backbone.options": PASSED_ON,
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
    "trainer.validation_frames": whole(1),
}
RULES = {
    **LOOP_RULES,
    "detector": optional(TARGET),
    "merge": one_of("anchor", "cluster"),
    "cluster_iou": UNIT,
    "quality.file": optional(TEXT),
    "quality.frames": whole(4),
    "quality.meta": TARGET,
    "host.sort.min_iou": SHARE,
    "host.sort.min_hits": whole(0),
    "host.sort.max_misses": whole(0),
    "trainer.frame_step": whole(1),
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


def loop_idle_keys(config: dict[str, Any], *, is_trained: bool) -> list[Idle]:
    uncertainty, sensor, policy = settled(config)["uncertainty"], config["sensor"], config["policy"]
    reads = set(THRESHOLDS[policy["name"]])
    sampling = "trials merge cluster_iou"
    controls = " ".join(f"sensor.{key}" for key in sensor if key != "modality")
    thresholds = {key: f"policy.{key}" for key in policy if key.startswith("th_")}
    by_policy = "with this policy", "policy policy.name"
    return [
        *common_idle_keys(config, is_trained=is_trained),
        Idle(uncertainty in ("moments", "none"), sampling, "as one pass is made", "uncertainty"),
        Idle(
            config["dropout"] == "none" and uncertainty != "data",
            sampling,
            "with dropout=none",
            "dropout",
        ),
        Idle(uncertainty in ("data", "none"), "dropout", "with this uncertainty", "uncertainty"),
        Idle(policy["name"] == "none", controls, *by_policy),
        *(Idle(name not in reads, key, *by_policy) for name, key in thresholds.items()),
        Idle(bool(policy["mbps"]), " ".join(thresholds.values()), "as policy.mbps takes its place"),
        Idle(not reads, "regions policy.mbps", *by_policy),
        Idle(not reads & {"th_low", "th_high"}, "policy.scale", *by_policy),
        Idle(policy["name"] not in PER_BIT, "policy.thrift", *by_policy),
        *(
            Idle(
                not sensor[kind],
                f"sensor.n_{kind}",
                f"without {kind} control",
                f"sensor sensor.{kind}",
            )
            for kind in ("spatial", "temporal")
        ),
        Idle(
            bool(policy["modality"]),
            "sensor.modality",
            "as the policy names the modality",
            "policy",
        ),
        Idle(
            not config["backbone"]["weights"],
            "backbone.frozen model.backbone_rate",
            "without pretrained weights",
            "backbone backbone.weights",
        ),
        Idle(not config["film"]["videos"], "film.frames", "with film.videos=0", "film.videos"),
    ]


def idle_keys(config: dict[str, Any]) -> list[Idle]:
    is_own, learning = bool(config["detector"]), "quality.frames quality.meta"
    return [
        Idle(
            is_own, "uncertainty dropout trials merge cluster_iou trainer", "with your own detector"
        ),
        *loop_idle_keys(config, is_trained=not (is_own or config["checkpoint"])),
        Idle(config["merge"] == "anchor", "cluster_iou", "with merge=anchor", "merge"),
        Idle(config["policy"]["name"] != "learned", learning, "without policy=learned"),
        Idle(bool(config["quality"]["file"]), learning, "as quality.file is given"),
    ]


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
    check_rules(config, RULES)
    check_data(config["data"])
    if own:
        bind(own, "detector")
    if config["policy"]["name"] == "learned":  # Or a wrong key would show only after training.
        build(config["quality"]["meta"], "quality.meta")
