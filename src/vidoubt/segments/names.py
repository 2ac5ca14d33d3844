"""The names of a segment's columns."""

DISPERSIONS = ("E", "V", "M")
"""Entropy, variation ratio and probability margin."""

CENTER = ("center_row", "center_col")

KIN = ("kin_size", "kin_share", "kin_count", "kin_wins", "kin_E", "kin_E_offset", "kin_row_offset")
"""A segment's kin are all of the frame's segments of its class."""

HELD_FRAMES = (1, 2, 4)
HINDSIGHT = ("earlier_iou", *(f"held_{frames}" for frames in HELD_FRAMES))


def heatmap_columns(name: str) -> list[str]:
    """The mean over the segment, its interior and its boundary, then the two relative forms."""
    return [name, f"{name}_in", f"{name}_bd", f"{name}_rel", f"{name}_rel_in"]


def class_columns(classes: int) -> list[str]:
    """The mean probability of each class."""
    return [f"P{label}" for label in range(classes)]


def neighbour_columns(classes: int) -> list[str]:
    """The share of the border that each class lies across."""
    return [f"N{label}" for label in range(classes)]


def base_columns(classes: int) -> list[str]:
    """The paper's set U: every feature that the softmax alone gives."""
    dispersions = [column for name in DISPERSIONS for column in heatmap_columns(name)]
    return [*heatmap_columns("S"), *CENTER, *dispersions, *class_columns(classes)]
