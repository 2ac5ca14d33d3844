"""Label maps and IoU maps as pictures."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Heatmap, Picture
from vidoubt.report.segments.cases import Case

IOU_COLOURS = colormaps["RdYlBu"].with_extremes(bad="#555555")

_STREET_COLOURS = {
    "sky": "#87bfea",
    "building": "#8c6d5a",
    "pole": "#e8e27c",
    "road": "#804080",
    "pavement": "#d9a0d4",
    "tree": "#4f9a2f",
    "sign": "#ff9d5c",
    "fence": "#bfae96",
    "car": "#1b2a8e",
    "pedestrian": "#e3243f",
    "cyclist": "#19d3c5",
}


def palette(classes: Sequence[str]) -> NDArray[np.uint8]:
    """A colour for each label. Unlabelled is black."""
    spare = [rgb for name in ("tab20", "tab20b") for rgb in colormaps[name](range(20))[:, :3]]
    is_street = set(classes) <= _STREET_COLOURS.keys()
    colours = np.zeros((UNLABELLED + 1, 3))
    for label, name in enumerate(classes):
        colours[label] = to_rgb(_STREET_COLOURS[name]) if is_street else spare[label % len(spare)]
    return np.rint(colours * 255).astype(np.uint8)


def case_pictures(case: Case, classes: Sequence[str]) -> dict[str, Picture]:
    colours = palette(classes)
    return {
        "prediction": colours[case.prediction],
        "truth": colours[case.truth],
        "true IoU": paint_iou(case.true_iou),
        "predicted IoU": paint_iou(case.predicted_iou),
    }


def paint_iou(iou: Heatmap) -> Picture:
    return np.asarray(IOU_COLOURS(iou.astype(np.float32), bytes=True))[..., :3]
