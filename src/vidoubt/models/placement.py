"""Dropout placements, and checks that a network was trained for the uncertainty asked of it.

A placement is a name for the dropout sites that it turns on. This module imports no torch, so that
a config is checked at once.
"""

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
    """The placements that an ACT samples for `dropout`: two for `apart`, and else that one."""
    return ("spatial", "temporal") if dropout == APART else (dropout,)


def check_sampling(placements: Placements, sampled: str, trained: str) -> None:
    """Refuse to sample dropout where it was not trained: that measures damage, not uncertainty."""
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
    """Refuse an `uncertainty` that a detector with the settings in `model` cannot give."""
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
"""The networks that each value of `stream` needs."""

_SHARED = ("classes", "frames", "anchor_sizes", "anchor_ratios")


def check_fusion(models: Sequence[Mapping[str, Any]]) -> None:
    """Refuse detectors, given by their settings, whose scores cannot be averaged by anchor."""
    streams = [model["stream"] for model in models]
    if sorted(streams) not in map(sorted, STREAMS.values()):
        raise InputError(f"Give one detector, or an rgb and a flow one, not {streams}.")
    for key in _SHARED:
        if (first := models[0][key]) != (last := models[-1][key]):
            raise InputError(f"Fused detectors must have the same {key}, not {first} and {last}.")
