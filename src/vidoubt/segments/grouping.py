"""The tracker's spatial searches: group nearby segments, and match points to their nearest."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from vidoubt.jit import kernel
from vidoubt.segments.names import CENTER
from vidoubt.segments.runs import Indices, Runs, find_runs
from vidoubt.segments.table import Segments, renumbering

Points = Annotated[NDArray[np.float64], "point row|col"]


@dataclass(frozen=True)
class Groups:
    """One frame's groups, largest first. Nearby segments of one class are tracked as one."""

    label: Indices
    size: NDArray[np.float64]
    center: Points
    runs: Runs
    """The groups' pixels, in reading order."""
    of_run: Indices
    of_segment: Indices
    """Each segment's group, or -1."""

    def __len__(self) -> int:
        return len(self.label)


def group_segments(segments: Segments, tracked: Indices, c_near: float) -> Groups:
    """Join each tracked segment to the largest larger one of its class within `c_near`."""
    columns = segments.columns
    ranked = tracked[np.argsort(-columns["S"][tracked].astype(np.intp), kind="stable")]
    label, size = columns["label"][ranked].astype(np.intp), columns["S"][ranked]

    runs = find_runs(segments.ids)
    rank = renumbering(ranked, len(segments))[runs.read(segments.ids)]
    kept = np.flatnonzero(rank >= 0)
    runs, rank = runs.take(kept), rank[kept]
    leader = _leaders(runs, rank, label, segments.ids.shape, c_near)

    leaders = np.flatnonzero(leader == np.arange(len(ranked)))
    group_size = np.bincount(leader, size)[leaders].astype(np.float64)
    first_row = ranked.copy()
    np.minimum.at(first_row, leader, ranked)
    order = np.lexsort((first_row[leaders], -group_size))
    leaders, group_size = leaders[order], group_size[order]
    group = renumbering(leaders, len(ranked))[leader].astype(np.intp)

    moments = [np.bincount(group, size * columns[n][ranked].astype(np.float64)) for n in CENTER]
    of_segment = np.full(len(segments), -1)
    of_segment[ranked] = group
    return Groups(
        label=label[leaders],
        size=group_size,
        center=np.column_stack(moments) / group_size[:, None],
        runs=runs,
        of_run=group[rank],
        of_segment=of_segment,
    )


def _leaders(
    runs: Runs, rank: NDArray[np.int32], label: Indices, shape: tuple[int, ...], c_near: float
) -> Indices:
    """Find the largest segment in each segment's group. Segments are numbered by falling size."""
    height, width = shape
    c_near = min(c_near, height + width)
    rows_apart = np.arange(min(math.ceil(c_near), height))
    max_cols = np.ceil(np.sqrt(c_near**2 - rows_apart**2)).astype(np.intp) - 1

    # Lay all runs on one line, by class and then row, with gaps wider than `c_near`.
    stride = 2 * width + height
    run_label = label[rank]
    order = np.argsort(run_label.astype(np.uint8), kind="stable")
    origin = (run_label * 2 * height + runs.row) * stride
    start, stop = (origin + runs.start)[order], (origin + runs.stop)[order]
    rank = rank[order]

    # Speckle cuts a segment into many runs. A hole too narrow to matter is closed.
    widest_hole = max_cols.min(initial=width // 2) * 2  # Capped, so that rows stay apart.
    apart = np.ones(len(rank) + 1, bool)
    apart[1:-1] = (rank[1:] != rank[:-1]) | (start[1:] - stop[:-1] > widest_hole)
    edges = np.flatnonzero(apart)
    first, last = edges[:-1], edges[1:] - 1

    leader = np.arange(len(label))
    _link_near_runs(start[first], stop[last], rank[first], stride, max_cols, leader)
    return leader


@kernel
def _link_near_runs(
    start: Indices,
    stop: Indices,
    rank: NDArray[np.int32],
    stride: int,
    max_cols: Indices,
    leader: Indices,
) -> None:
    """Fill `leader`. Pixels d rows apart are near if at most `max_cols[d]` columns apart."""
    runs = len(start)
    for rows_apart in range(len(max_cols)):
        first = 0
        for run in range(runs):
            low = start[run] + rows_apart * stride - max_cols[rows_apart]
            high = stop[run] + rows_apart * stride + max_cols[rows_apart]
            while first < runs and stop[first] <= low:
                first += 1
            other = first
            while other < runs and start[other] < high:
                smaller = max(rank[run], rank[other])
                leader[smaller] = min(leader[smaller], rank[run], rank[other])
                other += 1
    for segment in range(len(leader)):
        leader[segment] = leader[leader[segment]]


def claim_nearest(
    queries: Points, query_labels: Indices, points: Points, labels: Indices, limit: float
) -> Indices:
    """Match greedily: each query in turn claims the nearest free point of its label in `limit`.

    Returns each query's point, or -1. Of equally near points, the first is claimed.
    """
    # About one point to a cell. Points beyond the queries' extent go into the outermost cells.
    classes = max(labels.max(), query_labels.max()) + 1
    extent = queries.max(axis=0) + 1
    cell_size = math.sqrt(extent.prod() * classes / len(points))
    rows, cols = (int(length / cell_size) + 1 for length in extent)
    row, col = (points / cell_size).clip(0, (rows - 1, cols - 1)).astype(np.intp).T
    cell = (labels * rows + row) * cols + col
    first_in_cell = np.bincount(cell + 1, minlength=classes * rows * cols + 1).cumsum()

    claims = np.empty(len(queries), np.intp)
    grid = (rows, cols, cell_size)
    _claim(queries, query_labels, points.copy(), cell.argsort(), first_in_cell, grid, limit, claims)
    return claims


@kernel
def _claim(
    queries: Points,
    query_labels: Indices,
    points: Points,
    by_cell: Indices,
    first_in_cell: Indices,
    grid: tuple[int, int, float],
    limit: float,
    claims: Indices,
) -> None:
    rows, cols, cell_size = grid
    for query in range(len(queries)):
        y, x = queries[query, 0], queries[query, 1]
        row, col = int(y / cell_size), int(x / cell_size)
        nearest, least = -1, limit**2
        radius = 1
        while True:
            left, right = max(col - radius, 0), min(col + radius + 1, cols)
            for grid_row in range(max(row - radius, 0), min(row + radius + 1, rows)):
                origin = (query_labels[query] * rows + grid_row) * cols
                for i in range(first_in_cell[origin + left], first_in_cell[origin + right]):
                    point = by_cell[i]
                    squared = (points[point, 0] - y) ** 2 + (points[point, 1] - x) ** 2
                    if squared < least or (squared == least and point < nearest):
                        nearest, least = point, squared
            if least < (radius * cell_size) ** 2 or radius >= max(rows, cols):
                break
            radius *= 2
        claims[query] = nearest
        if nearest >= 0:
            points[nearest, 0] = np.nan  # Never near anything again.
