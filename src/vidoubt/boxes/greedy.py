"""The kernels that walk through pairs of boxes, most of them in turn."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.geometry import Boxes, TubeletBoxes
from vidoubt.jit import kernel

_NEAR = 0.3


@kernel
def suppress(
    boxes: Boxes | TubeletBoxes,
    scores: NDArray[np.float64],
    labels: NDArray[np.int64],
    max_iou: float,
    most: int,
) -> NDArray[np.intp]:
    """Non-maximum suppression within each class: the rows that stay, best first."""
    kept = np.empty(min(most, len(scores)), np.intp)
    count = 0
    for row in np.argsort(-scores, kind="mergesort"):
        if count == most:
            break
        for better in kept[:count]:
            if labels[better] == labels[row] and _overlap(boxes, row, better) > max_iou:
                break
        else:
            kept[count] = row
            count += 1
    return kept[:count]


@kernel
def cluster(boxes: Boxes, labels: NDArray[np.int64], min_iou: float) -> NDArray[np.intp]:
    """In turn, a box joins the cluster of its class whose mean it overlaps most, or starts one."""
    clusters = np.empty(len(boxes), np.intp)
    means, sizes, classes = np.zeros_like(boxes), np.zeros(len(boxes)), np.empty_like(labels)
    count = 0
    for row in range(len(boxes)):
        best, best_iou = count, min_iou
        for known in range(count):
            iou = _iou(boxes, row, means, known) if classes[known] == labels[row] else -1.0
            if iou >= best_iou:
                best, best_iou = known, iou
        count = max(count, best + 1)
        clusters[row], classes[best] = best, labels[row]
        sizes[best] += 1
        for side in range(4):
            means[best, side] += (boxes[row, side] - means[best, side]) / sizes[best]
    return clusters


@kernel
def link(
    ends: TubeletBoxes,
    lags: NDArray[np.int64],
    end_labels: NDArray[np.int64],
    boxes: TubeletBoxes,
    labels: NDArray[np.int64],
    min_iou: float,
) -> NDArray[np.intp]:
    """In turn, each of `ends` takes the first free tubelet of its class that continues it.

    It starts `lags` frames before them. Returns each tubelet's taker, or -1.
    """
    takers = np.full(len(boxes), -1, np.intp)
    for end in range(len(ends)):
        shared = max(ends.shape[1] - lags[end], 1)  # Or else the two boxes that are next in time.
        for row in range(len(boxes)):
            is_open = takers[row] < 0 and labels[row] == end_labels[end]
            if is_open and mean_iou(ends[end, -shared:], boxes[row, :shared]) >= min_iou:
                takers[row] = end
                break
    return takers


@kernel
def support(
    boxes: Boxes,
    labels: NDArray[np.int64],
    probs: Annotated[NDArray[np.float64], "candidate background_then_classes"],
    candidates: Boxes,
) -> Annotated[NDArray[np.float64], "box SUPPORT"]:
    """Of the candidates near each box: count, summed score, and mean IoU weighted by it."""
    found = np.zeros((len(boxes), 3))
    for row in range(len(boxes)):
        for other in range(len(candidates)):
            iou = _iou(boxes, row, candidates, other)
            if iou >= _NEAR:
                vote = probs[other, labels[row] + 1]
                found[row, 0] += 1
                found[row, 1] += vote
                found[row, 2] += vote * iou
        found[row, 2] /= found[row, 1] + 1e-9
    return found


@kernel
def mean_iou(boxes: Boxes, others: Boxes) -> float:
    """Over pairs of boxes, one pair for each frame."""
    total = 0.0
    for frame in range(len(boxes)):
        total += _iou(boxes, frame, others, frame)
    return total / len(boxes)


@kernel
def _overlap(boxes: Boxes | TubeletBoxes, i: int, j: int) -> float:
    if boxes.ndim == 2:  # Settled when compiling, so plain boxes pay nothing for tubelets.
        return _iou(boxes, i, boxes, j)
    return mean_iou(boxes[i], boxes[j])


@kernel
def _iou(a: Boxes, i: int, b: Boxes, j: int) -> float:
    width = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1]) + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
    return width * height / (areas - width * height)
