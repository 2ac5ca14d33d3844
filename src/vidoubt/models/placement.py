"""Where dropout acts: each placement's name, and the sites that it switches on."""

from collections.abc import Mapping, Sequence
from typing import Any

from vidoubt.errors import InputError

Placements = Mapping[str, frozenset[str]]

FORECASTER_PLACEMENTS: Placements = {
    "none": frozenset(),
    "encoder": frozenset({"encoder"}),
    "forecaster": frozenset({"forecaster"}),
    "all": frozenset({"encoder", "forecaster"}),
}

DETECTOR_PLACEMENTS: Placements = {
    "none": frozenset(),
    "backbone": frozenset({"backbone"}),
    "spatial": frozenset({"spatial"}),
    "all": frozenset({"backbone", "spatial"}),
}

ACT_PLACEMENTS: Placements = {
    "none": frozenset(),
    "spatial": frozenset({"spatial"}),
    "temporal": frozenset({"temporal"}),
    "all": frozenset({"spatial", "temporal"}),
}

APART = "apart"
"""Spatial dropout steers the sensor's spatial control, and temporal dropout its temporal one."""


def sampled_placements(dropout: str) -> tuple[str, ...]:
    return ("spatial", "temporal") if dropout == APART else (dropout,)


def check_sampling(placements: Placements, sampled: str, trained: str) -> None:
    """Dropout that a network never trained with measures damage, not doubt."""
    if sampled not in placements:
        raise InputError(f"dropout must be one of {', '.join(placements)}, not {sampled!r}.")
    if not placements[sampled] <= placements[trained]:
        raise InputError(
            f"dropout={sampled} cannot be sampled in a network trained with "
            f"model.train_dropout={trained}. Train with model.train_dropout=all."
        )


def check_uncertainty(
    placements: Placements, uncertainty: str, dropout: str, model: Mapping[str, Any]
) -> None:
    """That a detector with the settings in `model` was trained for this kind of uncertainty."""
    if uncertainty == "model":
        check_sampling(placements, dropout, model["train_dropout"])
    elif uncertainty == "moments":
        check_sampling(placements, dropout, model["train_dropout"])
        if "spatial" in placements[dropout]:
            raise InputError(
                f"uncertainty=moments covers only the dropout right before the heads. For "
                f"dropout={dropout}, sample with uncertainty=model."
            )
    elif uncertainty == "data":
        if not model["learn_variance"]:
            raise InputError("uncertainty=data needs a network with model.learn_variance=true.")
    elif uncertainty != "none":
        raise InputError(f"uncertainty must be model, moments, data or none, not {uncertainty!r}.")


STREAMS = {"rgb": ("rgb",), "flow": ("flow",), "fused": ("rgb", "flow")}
"""The networks of each choice of input."""

_SHARED = ("classes", "frames", "anchor_sizes", "anchor_ratios")


def check_fusion(models: Sequence[Mapping[str, Any]]) -> None:
    """`models` are the detectors' settings. Scores are averaged anchor by anchor."""
    streams = [model["stream"] for model in models]
    if sorted(streams) not in map(sorted, STREAMS.values()):
        raise InputError(f"Give one detector, or an rgb and a flow one, not {streams}.")
    for key in _SHARED:
        if (first := models[0][key]) != (last := models[-1][key]):
            raise InputError(f"Fused detectors must have the same {key}, not {first} and {last}.")
