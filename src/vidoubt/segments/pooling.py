"""The metrics of unions of segments."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.errors import InputError
from vidoubt.segments.metrics import Metrics
from vidoubt.segments.names import CENTER, HINDSIGHT, KIN, heatmap_columns
from vidoubt.segments.table import Columns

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
