"""The names of a segment's columns. It needs no numba."""

KEYS = ("video", "frame", "run", "unit", "position", "time", "segment", "track")
"""The columns that identify a row in the stored tables. No feature may have one's name."""

DISPERSIONS = ("E", "V", "M")
"""Entropy, variation ratio and probability margin."""

CENTER = ("center_row", "center_col")

KIN = ("kin_size", "kin_share", "kin_count", "kin_wins", "kin_E", "kin_E_offset", "kin_row_offset")
"""A segment's kin are all of the frame's segments of its class."""

HELD_FRAMES = (1, 2, 4)
HINDSIGHT = ("earlier_iou", *(f"held_{frames}" for frames in HELD_FRAMES))


def heatmap_columns(name: str) -> list[str]:
    """Name a heatmap's means over a segment, its interior and boundary, and two relative forms.

    >>> heatmap_columns("E")
    ['E', 'E_in', 'E_bd', 'E_rel', 'E_rel_in']
    """
    return [name, f"{name}_in", f"{name}_bd", f"{name}_rel", f"{name}_rel_in"]


def class_columns(classes: int) -> list[str]:
    """Name the mean probability of each class."""
    return [f"P{label}" for label in range(classes)]


def neighbour_columns(classes: int) -> list[str]:
    """Name the share of a segment's border that it has in common with each class."""
    return [f"N{label}" for label in range(classes)]


def base_columns(classes: int) -> list[str]:
    """Name the paper's set U: every feature that the softmax alone gives.

    >>> len(base_columns(17))
    39
    """
    dispersions = [column for name in DISPERSIONS for column in heatmap_columns(name)]
    return [*heatmap_columns("S"), *CENTER, *dispersions, *class_columns(classes)]
