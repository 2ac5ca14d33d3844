"""The features beyond the paper's: a segment's context in its frame, and hindsight on forecasts."""

from collections import deque
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import UNLABELLED, LabelClip, Labels, SegmentIds, to_numpy
from vidoubt.errors import InputError
from vidoubt.jit import kernel
from vidoubt.segments.components import adjusted_iou
from vidoubt.segments.names import HELD_FRAMES, HINDSIGHT, KIN, class_columns, neighbour_columns
from vidoubt.segments.runs import Indices, find_runs
from vidoubt.segments.table import Columns, Segments


def context_columns(ids: SegmentIds, labels: Labels, columns: Columns, classes: int) -> Columns:
    """Compute the neighbour and kin columns, given the paper's columns of every segment."""
    shares = _border_shares(ids, labels, len(columns["label"]), classes)
    return dict(zip(neighbour_columns(classes), shares, strict=True)) | _kin(columns, classes)


def _border_shares(ids: SegmentIds, labels: Labels, count: int, classes: int) -> NDArray:
    """Compute the share of each segment's border with each class, as (classes, segments)."""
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
    """Count for both sides the edge between each pixel in `firsts` and the one `step` later."""
    for first in firsts:
        edges[labels[first + step], ids[first]] += 1
        edges[labels[first], ids[first + step]] += 1


def _kin(columns: Columns, classes: int) -> Columns:
    """Compare each segment with all the pixels of its class."""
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


_NEW = -0.2
"""The `earlier_iou` of a segment that the earlier forecast lacked: worse than a wrong one."""

_Forecast = tuple[Labels, SegmentIds, int]
"""A forecast's labels, its segment ids, and the number of segments."""


class Hindsight:
    """Adds features that compare a forecast with the frames that the forecaster was given.

    The last of those frames is the target of an earlier forecast, so that forecast's true IoU is
    known: `earlier_iou`. `held_n` is log(1 + pixels that had the class in each of the last n).

    Args:
        horizon: How many frames ahead the forecasts are.

    Example:
        >>> from vidoubt.segments import measure
        >>> car = np.array([[0.9, 0.8, 0.2, 0.1]])
        >>> seen = np.array([[[1, 0, 0, 0]]])
        >>> segments = Hindsight().update(measure(np.stack([1 - car, car])), seen)
        >>> np.expm1(segments.columns["held_1"]).round().tolist()
        [1.0, 2.0]
    """

    def __init__(self, horizon: int = 1) -> None:
        if not isinstance(horizon, Integral) or horizon < 1:
            raise InputError(f"horizon must be a whole number, 1 or more; got {horizon!r}")
        self._forecasts: deque[_Forecast] = deque(maxlen=int(horizon))

    def reset(self) -> None:
        """Forget the earlier forecasts, at the end of a video or a gap in it."""
        self._forecasts.clear()

    def update(self, segments: Segments, seen: ArrayLike) -> Segments:
        """Take the next forecast, and return its segments with four more columns.

        Args:
            segments: All segments of the forecast, before any `select`.
            seen: The (T, H, W) label frames that it was made from, oldest first, with 255 for
                unlabelled pixels.
        """
        ids, count = segments.ids, len(segments)
        clip = self._checked(ids, to_numpy(seen))
        labels = segments.columns["label"].astype(np.uint8).take(ids)
        is_due = len(self._forecasts) == self._forecasts.maxlen
        # Until a forecast of the last seen frame exists, this one stands in.
        old_labels, old_ids, old_count = self._forecasts[0] if is_due else (labels, ids, count)
        old_iou = adjusted_iou(old_labels, old_ids, old_count, clip[-1])
        self._forecasts.append((labels, ids, count))

        known, held = np.zeros((2, count)), np.zeros((len(clip), count))
        runs = find_runs(labels, old_labels, *clip)
        _tally(*runs, labels, ids, old_labels, old_ids, old_iou, clip, known, held)
        pixels, total = known
        values = [np.divide(total, pixels, out=np.full(count, _NEW), where=pixels > 0)]
        values += [np.log1p(held[min(frames, len(clip)) - 1]) for frames in HELD_FRAMES]
        added = dict(zip(HINDSIGHT, np.array(values, np.float32), strict=True))
        return Segments(ids, segments.columns | added)

    def _checked(self, ids: SegmentIds, seen: NDArray) -> LabelClip:
        if seen.shape[1:] != ids.shape or not len(seen) or seen.dtype.kind not in "iu":
            raise InputError(
                f"seen must be integer labels of shape (frames, {ids.shape[0]}, {ids.shape[1]}); "
                f"got {seen.dtype} of shape {seen.shape}"
            )
        clip = seen[-max(HELD_FRAMES) :]
        if clip.min() < 0 or clip.max() > UNLABELLED:
            raise InputError(f"seen must hold 0 to {UNLABELLED}; got {clip.min()} to {clip.max()}")
        if ids.min() < 0:
            raise InputError("hindsight needs every segment of the frame; select() afterwards")
        if self._forecasts and (size := self._forecasts[-1][1].shape) != ids.shape:
            raise InputError(
                f"the frame size changed from {size} to {ids.shape}; call reset() between videos"
            )
        return clip.astype(np.uint8, order="C")  # A copy, so that the kernels see one array type.


@kernel
def _tally(
    row: Indices,
    start: Indices,
    stop: Indices,
    labels: Labels,
    ids: SegmentIds,
    old_labels: Labels,
    old_ids: SegmentIds,
    old_iou: NDArray[np.float32],
    clip: LabelClip,
    known: NDArray[np.float64],
    held: NDArray[np.float64],
) -> None:
    """Count each segment's pixels into `known` and `held`.

    `known` gets the pixels that have an earlier IoU, and its sum over them. `held[n]` gets those
    that had their class in all of the last n + 1 frames.
    """
    for run in range(len(row)):
        pixel, length = (row[run], start[run]), stop[run] - start[run]
        segment, label, iou = ids[pixel], labels[pixel], old_iou[old_ids[pixel]]
        if old_labels[pixel] == label and not np.isnan(iou):
            known[0, segment] += length
            known[1, segment] += length * iou
        for back in range(len(clip)):
            length *= clip[-1 - back, row[run], start[run]] == label
            held[back, segment] += length
