"""How a meta model's rows were made. It is saved with the model, so that use matches fitting."""

from typing import Any, NamedTuple

from vidoubt.segments import names

Features = list[tuple[str, list[str]]]
"""Column names, in named groups."""

GROUPS = ("centre", "P", "N", "kin", "hindsight")
"""Those that are not named for a heatmap."""


class FeatureSpec(NamedTuple):
    classes: list[str]
    sizes: list[list[int]]
    """The rows and columns of the frames that it was fitted on."""
    heatmaps: list[str]
    extended: bool
    horizon: int | None
    """None unless it has the features of hindsight."""
    history: int
    tracker: dict[str, Any]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [(len(self.classes), *size) for size in self.sizes]

    @property
    def feature_groups(self) -> Features:
        groups = paper_groups(len(self.classes))
        groups += [(name, names.heatmap_columns(name)) for name in self.heatmaps]
        if self.extended:
            groups += [("N", names.neighbour_columns(len(self.classes))), ("kin", [*names.KIN])]
        return groups + ([("hindsight", [*names.HINDSIGHT])] if self.horizon else [])


def paper_groups(classes: int) -> Features:
    """The paper's set U."""
    heatmaps = [(name, names.heatmap_columns(name)) for name in ("S", *names.DISPERSIONS)]
    return [*heatmaps, ("centre", [*names.CENTER]), ("P", names.class_columns(classes))]
