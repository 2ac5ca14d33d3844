"""Compiled loops over pairs of boxes: NMS, clustering, linking and voting.

numba compiles a function again for each dtype and memory layout. So each kernel is private, behind
a function that converts its arguments to one of each.
"""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.boxes.geometry import Boxes, TubeletBoxes
from vidoubt.jit import kernel

_VOTING_IOU = 0.3


def _floats(values: ArrayLike) -> NDArray[np.float64]:
    return np.array(values, np.float64, order="C")


def _integers(values: ArrayLike) -> NDArray[np.int64]:
    return np.array(values, np.int64, order="C")


def greedy_nms(
    boxes: Boxes | TubeletBoxes,
    scores: NDArray[np.floating],
    labels: NDArray[np.integer],
    max_iou: float,
    max_detections: int,
) -> NDArray[np.intp]:
    """Run NMS on boxes or tubelets within each class, and return the rows that stay, best first."""
    return _greedy_nms(
        _floats(boxes), _floats(scores), _integers(labels), float(max_iou), int(max_detections)
    )


@kernel
def _greedy_nms(
    boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray, max_iou: float, max_detections: int
) -> NDArray[np.intp]:
    kept = np.empty(min(max_detections, len(scores)), np.intp)
    count = 0
    for row in np.argsort(-scores, kind="mergesort"):
        if count == max_detections:
            break
        for better in kept[:count]:
            if labels[better] == labels[row] and _overlap(boxes, row, better) > max_iou:
                break
        else:
            kept[count] = row
            count += 1
    return kept[:count]


def cluster(boxes: Boxes, labels: NDArray[np.integer], min_iou: float) -> NDArray[np.intp]:
    """Give each box the number of its cluster.

    In turn, a box joins the cluster of its class whose mean box it overlaps most, or starts one.
    """
    return _cluster(_floats(boxes), _integers(labels), float(min_iou))


@kernel
def _cluster(boxes: np.ndarray, labels: np.ndarray, min_iou: float) -> NDArray[np.intp]:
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


def link(
    ends: TubeletBoxes,
    lags: ArrayLike,
    end_labels: ArrayLike,
    boxes: TubeletBoxes,
    labels: NDArray[np.integer],
    min_iou: float,
) -> NDArray[np.intp]:
    """For each tubelet in `boxes`, find the tube that it continues, or -1.

    `ends` are the tubes' last tubelets, which start `lags` frames before `boxes`. In turn, each
    takes the first free tubelet of its class that overlaps it by `min_iou`.
    """
    tubes = _floats(ends), _integers(lags), _integers(end_labels)
    return _link(*tubes, _floats(boxes), _integers(labels), float(min_iou))


@kernel
def _link(
    ends: np.ndarray,
    lags: np.ndarray,
    end_labels: np.ndarray,
    boxes: np.ndarray,
    labels: np.ndarray,
    min_iou: float,
) -> NDArray[np.intp]:
    tubes = np.full(len(boxes), -1, np.intp)
    for end in range(len(ends)):
        shared = max(ends.shape[1] - lags[end], 1)  # Or else the two boxes that are next in time.
        for row in range(len(boxes)):
            is_free = tubes[row] < 0 and labels[row] == end_labels[end]
            if is_free and _mean_iou(ends[end, -shared:], boxes[row, :shared]) >= min_iou:
                tubes[row] = end
                break
    return tubes


def vote(
    boxes: Boxes,
    labels: NDArray[np.integer],
    probs: Annotated[NDArray[np.floating], "candidate background_then_classes"],
    candidates: NDArray[np.floating],
) -> Annotated[NDArray[np.float64], "box SUPPORT"]:
    """Sum up the candidates near each box: their count, total score and score-weighted mean IoU."""
    return _vote(_floats(boxes), _integers(labels), _floats(probs), _floats(candidates))


@kernel
def _vote(
    boxes: np.ndarray, labels: np.ndarray, probs: np.ndarray, candidates: np.ndarray
) -> NDArray[np.float64]:
    sums = np.zeros((len(boxes), 3))
    for row in range(len(boxes)):
        for other in range(len(candidates)):
            iou = _iou(boxes, row, candidates, other)
            if iou >= _VOTING_IOU:
                score = probs[other, labels[row] + 1]
                sums[row, 0] += 1
                sums[row, 1] += score
                sums[row, 2] += score * iou
        sums[row, 2] /= sums[row, 1] + 1e-9
    return sums


def mean_iou(boxes: Boxes, others: Boxes) -> float:
    """Average the IoU of two equally long runs of boxes, frame by frame."""
    return _mean_iou(_floats(boxes), _floats(others))


@kernel
def _mean_iou(boxes: np.ndarray, others: np.ndarray) -> float:
    total = 0.0
    for frame in range(len(boxes)):
        total += _iou(boxes, frame, others, frame)
    return total / len(boxes)


@kernel
def _overlap(boxes: np.ndarray, i: int, j: int) -> float:
    if boxes.ndim == 2:  # Decided at compile time, so plain boxes pay nothing for tubelets.
        return _iou(boxes, i, boxes, j)
    return _mean_iou(boxes[i], boxes[j])


@kernel
def _iou(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    width = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
    if width <= 0 or height <= 0:
        return 0.0
    areas = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1]) + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
    return width * height / (areas - width * height)
