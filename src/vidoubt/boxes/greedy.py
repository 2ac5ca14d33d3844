"""The two steps of merging in which each box depends on those before it."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.boxes.geometry import Boxes
from vidoubt.jit import kernel


@kernel
def suppress(
    boxes: Boxes, scores: NDArray[np.float64], labels: NDArray[np.int64], max_iou: float, most: int
) -> NDArray[np.intp]:
    """Non-maximum suppression within each class: the rows that stay, best first."""
    kept = np.empty(min(most, len(scores)), np.intp)
    count = 0
    for row in np.argsort(-scores, kind="mergesort"):
        if count == most:
            break
        for better in kept[:count]:
            if labels[better] == labels[row] and _iou(boxes, row, boxes, better) > max_iou:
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
def _iou(a: Boxes, i: int, b: Boxes, j: int) -> float:
    width = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1]) + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
    return width * height / (areas - width * height)
