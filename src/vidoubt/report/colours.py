"""The colours of classes and of IoU, shared by the report and the monitor."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Heatmap, RGBImage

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
    """Make a table of RGB colours, indexed by label. Unlabelled is black."""
    spare = [rgb for name in ("tab20", "tab20b") for rgb in colormaps[name](range(20))[:, :3]]
    is_street = set(classes) <= _STREET_COLOURS.keys()
    colours = np.zeros((UNLABELLED + 1, 3))
    for label, name in enumerate(classes):
        colours[label] = to_rgb(_STREET_COLOURS[name]) if is_street else spare[label % len(spare)]
    return np.rint(colours * 255).astype(np.uint8)


def paint_iou(iou: Heatmap) -> RGBImage:
    """Colour a map of IoUs from red (0) to blue (1). NaN is grey."""
    return np.asarray(IOU_COLOURS(iou.astype(np.float32), bytes=True))[..., :3]
