"""Which action detectors can work together."""

from collections.abc import Mapping, Sequence
from typing import Any

from vidoubt.errors import InputError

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
