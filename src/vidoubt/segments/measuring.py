"""From one frame's softmax to its table of segments."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Heatmap, Probs
from vidoubt.jit import as_float32
from vidoubt.segments.dispersion import (
    check_heatmaps,
    check_probs,
    check_target,
    classify,
    explain_bad_heatmap,
)
from vidoubt.segments.extended import context_columns
from vidoubt.segments.metrics import Metrics
from vidoubt.segments.names import CENTER, class_columns
from vidoubt.segments.runs import RegionSums
from vidoubt.segments.shapes import adjusted_iou, find_interior, find_segments
from vidoubt.segments.table import Columns, Segments


def measure(
    probs: Probs,
    *,
    heatmaps: Mapping[str, Heatmap] | None = None,
    target: NDArray[np.integer] | None = None,
    extended: bool = False,
) -> Segments:
    """Find the 8-connected segments of the argmax of `probs`, and compute their metrics.

    Each heatmap adds five columns. A target, with 255 for unlabelled pixels, adds the column
    `iou` and changes no other. `extended` adds those on a segment's neighbours and its class.
    Raises `InputError` on bad input.
    """
    probs = np.asarray(probs)
    heatmaps = {name: np.asarray(heatmap) for name, heatmap in (heatmaps or {}).items()}
    check_probs(probs)
    check_heatmaps(heatmaps, probs, extended)
    if target is not None:
        target = np.asarray(target)
        check_target(target, probs)

    probs32 = as_float32(probs)
    labels, dispersions = classify(probs, probs32)
    ids, segment_labels = find_segments(labels)
    count = len(segment_labels)
    sum_segments = RegionSums(ids, count)
    sum_parts = RegionSums(ids + find_interior(labels) * np.int32(count), 2 * count)
    metrics = Metrics(sum_parts(np.ones(labels.shape, np.float32)).reshape(2, count))

    def means(names: Sequence[str], images: NDArray) -> Columns:
        return dict(zip(names, metrics.means(sum_segments(images)), strict=True))

    def heatmap_means(images: Mapping[str, Heatmap]) -> Columns:
        columns: Columns = {}
        for name, image in images.items():
            sums = sum_parts(image)
            if not np.isfinite(sums).all():
                raise explain_bad_heatmap(name, as_float32(image))
            columns |= metrics.heatmap(name, sums.reshape(2, count))
        return columns

    columns = {
        "label": segment_labels,
        **metrics.sizes(),
        **means(CENTER, np.indices(labels.shape, np.float32)),
        **heatmap_means(dispersions),
        **means(class_columns(len(probs)), probs32),
        **heatmap_means(heatmaps),
    }
    if extended:
        columns |= context_columns(ids, labels, columns, len(probs))
    if target is not None:
        columns["iou"] = adjusted_iou(labels, ids, count, target.astype(np.uint8, order="C"))
    return Segments(ids, columns)
