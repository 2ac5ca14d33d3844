"""The paper's segment metrics: `measure` computes them for a frame, and `pool` for a track."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import Heatmap, to_numpy
from vidoubt.errors import InputError
from vidoubt.jit import as_float32, kernel
from vidoubt.segments.components import adjusted_iou, find_interior, find_segments
from vidoubt.segments.dispersion import (
    check_heatmaps,
    check_probs,
    check_target,
    classify,
    explain_bad_heatmap,
)
from vidoubt.segments.extended import context_columns
from vidoubt.segments.names import CENTER, HINDSIGHT, KIN, class_columns, heatmap_columns
from vidoubt.segments.runs import RegionSums
from vidoubt.segments.table import Columns, Segments

Parts = Annotated[NDArray[np.float64], "boundary|interior segment"]

_MEANS = {*CENTER, *KIN, *HINDSIGHT}


def measure(
    probs: ArrayLike,
    *,
    heatmaps: Mapping[str, ArrayLike] | None = None,
    target: ArrayLike | None = None,
    extended: bool = False,
) -> Segments:
    """Find the 8-connected segments of the argmax of a softmax, and compute their metrics.

    Arrays may have any memory layout, or be torch tensors on any device.

    Args:
        probs: (C, H, W) probabilities of 2 to 255 classes.
        heatmaps: (H, W) maps by name. Each adds five columns.
        target: (H, W) true labels, with 255 for unlabelled pixels. It adds the column `iou`, the
            adjusted IoU, and changes no other.
        extended: Add the columns on a segment's neighbours and on the rest of its class.

    Returns:
        A row for each segment, and each pixel's row.

    Raises:
        InputError: If a shape, a type or a value is wrong. It names the pixel.

    Example:
        >>> car = np.array([[0.9, 0.8, 0.2, 0.1]])
        >>> segments = measure(np.stack([1 - car, car]), target=[[1, 0, 0, 0]])
        >>> segments.ids.tolist(), segments.columns["label"].tolist()
        ([[0, 0, 1, 1]], [1, 0])
        >>> segments.columns["iou"].round(2)
        array([0.5 , 0.67], dtype=float32)
    """
    probs = to_numpy(probs)
    maps = {name: to_numpy(heatmap) for name, heatmap in (heatmaps or {}).items()}
    check_probs(probs)
    check_heatmaps(maps, probs, extended)
    if target is not None:
        target = to_numpy(target)
        check_target(target, probs)

    probs32 = as_float32(probs)
    labels, dispersions = classify(probs, probs32)
    ids, segment_labels = find_segments(labels)
    count = len(segment_labels)
    sum_segments = RegionSums(ids, count)
    sum_parts = RegionSums(ids + find_interior(labels) * np.int32(count), 2 * count)
    metrics = _Metrics(sum_parts(np.ones(labels.shape, np.float32)).reshape(2, count))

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
        **heatmap_means(maps),
    }
    if extended:
        columns |= context_columns(ids, labels, columns, len(probs))
    if target is not None:
        columns["iou"] = adjusted_iou(labels, ids, count, target.astype(np.uint8, order="C"))
    return Segments(ids, columns)


def pool(
    columns: Mapping[str, ArrayLike], groups: ArrayLike, *, means: Collection[str] = ()
) -> tuple[NDArray[np.integer], Columns]:
    """Compute the metrics that the union of each group's segments would have.

    A group's `label` is that of its first row, and its extended columns are means weighted by size.

    Args:
        columns: (N,) arrays by name, as `measure` makes them.
        groups: (N,) integers, such as track ids. Rows of group -1 are left out.
        means: Further columns to average by size, such as a user's own features. `iou` and any
            other column that `measure` does not make is left out.

    Returns:
        The (G,) distinct groups in rising order, and their (G,) columns.

    Example:
        >>> car = np.array([[0.9, 0.2, 0.7, 0.8]])
        >>> groups, pooled = pool(measure(np.stack([1 - car, car])).columns, [4, -1, 4])
        >>> groups.tolist(), pooled["S"].tolist(), pooled["P1"].round(2)
        ([4], [3], array([0.8], dtype=float32))
    """
    table, groups = {name: to_numpy(each) for name, each in columns.items()}, to_numpy(groups)
    rows = len(table["S"])
    if groups.shape != (rows,) or (rows and groups.dtype.kind not in "iu"):
        raise InputError(
            f"groups must be {rows} integers, one per row; "
            f"got {groups.dtype} of shape {groups.shape}"
        )
    group_ids, first_row, group = np.unique(groups, return_index=True, return_inverse=True)
    kept = group_ids != -1

    def total(weights: NDArray) -> NDArray:
        # bincount gives integers when there are no rows.
        return np.bincount(group, weights, len(group_ids))[kept].astype(np.float64, copy=False)

    size, boundary, interior = (table[name].astype(np.float64) for name in ("S", "S_bd", "S_in"))
    metrics = _Metrics(np.stack([total(boundary), total(interior)]))
    pooled = metrics.sizes()
    measured = table.keys() - means
    for name, values in table.items():
        if name == "label":
            pooled[name] = values[first_row[kept]]
        elif name != "S" and measured.issuperset(heatmap_columns(name)):
            _, inner, outer, *_ = (table[column] for column in heatmap_columns(name))
            sums = np.stack([total(outer * boundary), total(inner * interior)])
            pooled |= metrics.heatmap(name, sums)
        elif name in means or name in _MEANS or re.fullmatch(r"[PN]\d+", name):
            pooled[name] = metrics.means(total(values * size))
    return group_ids[kept], {name: pooled[name] for name in table if name in pooled}


class _Metrics:
    """Turns sums over segments into columns, given each segment's pixel counts."""

    def __init__(self, pixels: Parts) -> None:
        boundary, interior = pixels
        self._counts = np.stack([boundary + interior, interior, boundary])
        # A sum over no pixels is 0, so dividing it by 1 gives the mean of 0 that we want.
        self._inverse_counts = 1 / np.maximum(self._counts, 1)

    def sizes(self) -> Columns:
        relative = self._counts[:2] * self._inverse_counts[2]
        values = (*self._counts.astype(np.int64), *relative.astype(np.float32))
        return dict(zip(heatmap_columns("S"), values, strict=True))

    def means(self, sums: NDArray) -> NDArray[np.float32]:
        means = np.empty(sums.shape, np.float32)
        return np.multiply(sums, self._inverse_counts[0], out=means)

    def heatmap(self, name: str, sums: Parts) -> Columns:
        values = _heatmap_metrics(sums, self._inverse_counts)
        return dict(zip(heatmap_columns(name), values, strict=True))


@kernel
def _heatmap_metrics(sums: Parts, inverse_counts: NDArray[np.float64]) -> NDArray[np.float32]:
    per_pixel, per_interior, per_boundary = inverse_counts[0], inverse_counts[1], inverse_counts[2]
    metrics = np.empty((5, len(per_pixel)), np.float32)
    for i in range(len(per_pixel)):
        boundary, interior = sums[0, i], sums[1, i]
        metrics[0, i] = (boundary + interior) * per_pixel[i]
        metrics[1, i] = interior * per_interior[i]
        metrics[2, i] = boundary * per_boundary[i]
        # A mean times a relative size: the pixel count cancels.
        metrics[3, i] = (boundary + interior) * per_boundary[i]
        metrics[4, i] = interior * per_boundary[i]
    return metrics
