"""The paper's metrics, from pixel counts and sums."""

import re
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.errors import InputError
from vidoubt.jit import kernel
from vidoubt.segments.names import CENTER, HINDSIGHT, KIN, heatmap_columns
from vidoubt.segments.table import Columns

Parts = Annotated[NDArray[np.float64], "boundary|interior segment"]


class Metrics:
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


_MEANS = {*CENTER, *KIN, *HINDSIGHT}


def pool(columns: Mapping[str, NDArray], groups: ArrayLike) -> tuple[NDArray[np.integer], Columns]:
    """The groups in rising order, and the metrics that the union of each one's rows would have.

    Rows of group -1 are left out. So are `iou` and any column that `measure` does not make.
    A group's `label` is that of its first row, and its extended columns are means by size.
    """
    groups = np.asarray(groups)
    rows = len(columns["S"])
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

    size, boundary, interior = (np.asarray(columns[n], np.float64) for n in ("S", "S_bd", "S_in"))
    metrics = Metrics(np.stack([total(boundary), total(interior)]))
    pooled = metrics.sizes()
    for name in columns:
        if name == "label":
            pooled[name] = np.asarray(columns[name])[first_row[kept]]
        elif name != "S" and all(column in columns for column in heatmap_columns(name)):
            _, inner, outer, *_ = (columns[column] for column in heatmap_columns(name))
            sums = np.stack([total(outer * boundary), total(inner * interior)])
            pooled |= metrics.heatmap(name, sums)
        elif name in _MEANS or re.fullmatch(r"[PN]\d+", name):
            pooled[name] = metrics.means(total(columns[name] * size))
    return group_ids[kept], {name: pooled[name] for name in columns if name in pooled}
