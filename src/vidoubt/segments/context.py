"""A segment in its frame: the classes that it borders, and how it compares with its own."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Labels, SegmentIds
from vidoubt.jit import kernel
from vidoubt.segments.names import KIN, class_columns, neighbour_columns
from vidoubt.segments.runs import Indices
from vidoubt.segments.table import Columns


def context_columns(ids: SegmentIds, labels: Labels, columns: Columns, classes: int) -> Columns:
    """`columns` are the paper's, for every segment of the frame."""
    shares = _border_shares(ids, labels, len(columns["label"]), classes)
    return dict(zip(neighbour_columns(classes), shares, strict=True)) | _kin(columns, classes)


def _border_shares(ids: SegmentIds, labels: Labels, count: int, classes: int) -> NDArray:
    width, pixels = labels.shape[1], labels.ravel()
    differs_right, differs_below = pixels[1:] != pixels[:-1], pixels[width:] != pixels[:-width]
    differs_right[width - 1 :: width] = False
    edges = np.zeros((classes, count), np.float32)
    for step, differs in ((1, differs_right), (width, differs_below)):
        _count_edges(np.flatnonzero(differs), step, ids.ravel(), pixels, edges)
    edges /= edges.sum(axis=0).clip(min=1)
    return edges


@kernel
def _count_edges(
    firsts: Indices,
    step: int,
    ids: NDArray[np.int32],
    labels: NDArray[np.uint8],
    edges: NDArray[np.float32],
) -> None:
    """An edge lies between each of the pixels `firsts` and the one `step` after it."""
    for first in firsts:
        edges[labels[first + step], ids[first]] += 1
        edges[labels[first], ids[first + step]] += 1


def _kin(columns: Columns, classes: int) -> Columns:
    label, size = columns["label"], columns["S"].astype(np.float64)
    pixels = np.bincount(label, size, classes).clip(min=1)
    mass = np.array([(columns[name] * size).sum() for name in class_columns(classes)])

    def kin_mean(name: str) -> NDArray:
        return (np.bincount(label, columns[name] * size, classes) / pixels)[label]

    entropy = kin_mean("E")
    values = (
        np.log(pixels)[label],
        np.log(size / pixels[label]),
        np.bincount(label, columns["S_in"] > 0)[label],
        pixels[label] / mass[label],
        entropy,
        columns["E"] - entropy,
        columns["center_row"] - kin_mean("center_row"),
    )
    return {name: each.astype(np.float32) for name, each in zip(KIN, values, strict=True)}
