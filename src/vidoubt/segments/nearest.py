"""Greedy nearest-neighbour matching on a grid, so that thousands of points stay cheap."""

import math

import numpy as np

from vidoubt.jit import kernel
from vidoubt.segments.grouping import Points
from vidoubt.segments.runs import Indices


def claim_nearest(
    seekers: Points, seeker_labels: Indices, points: Points, labels: Indices, limit: float
) -> Indices:
    """Each seeker in turn claims the nearest free point of its label that is nearer than `limit`.

    Returns each seeker's point, or -1. Of equally near points, the first is claimed.
    """
    # About one point to a cell. Points beyond the seekers' extent go into the outermost cells.
    classes = max(labels.max(), seeker_labels.max()) + 1
    extent = seekers.max(axis=0) + 1
    cell_size = math.sqrt(extent.prod() * classes / len(points))
    rows, cols = (int(length / cell_size) + 1 for length in extent)
    row, col = (points / cell_size).clip(0, (rows - 1, cols - 1)).astype(np.intp).T
    cell = (labels * rows + row) * cols + col
    first_in_cell = np.bincount(cell + 1, minlength=classes * rows * cols + 1).cumsum()

    claims = np.empty(len(seekers), np.intp)
    grid = (rows, cols, cell_size)
    _claim(
        seekers, seeker_labels, points.copy(), cell.argsort(), first_in_cell, grid, limit, claims
    )
    return claims


@kernel
def _claim(
    seekers: Points,
    seeker_labels: Indices,
    points: Points,
    by_cell: Indices,
    first_in_cell: Indices,
    grid: tuple[int, int, float],
    limit: float,
    claims: Indices,
) -> None:
    rows, cols, cell_size = grid
    for seeker in range(len(seekers)):
        y, x = seekers[seeker, 0], seekers[seeker, 1]
        row, col = int(y / cell_size), int(x / cell_size)
        nearest, least = -1, limit**2
        radius = 1
        while True:
            left, right = max(col - radius, 0), min(col + radius + 1, cols)
            for grid_row in range(max(row - radius, 0), min(row + radius + 1, rows)):
                origin = (seeker_labels[seeker] * rows + grid_row) * cols
                for i in range(first_in_cell[origin + left], first_in_cell[origin + right]):
                    point = by_cell[i]
                    squared = (points[point, 0] - y) ** 2 + (points[point, 1] - x) ** 2
                    if squared < least or (squared == least and point < nearest):
                        nearest, least = point, squared
            if least < (radius * cell_size) ** 2 or radius >= max(rows, cols):
                break
            radius *= 2
        claims[seeker] = nearest
        if nearest >= 0:
            points[nearest, 0] = np.nan  # Never near anything again.
