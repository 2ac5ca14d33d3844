"""Area, overlap and outlines of boxes, which are rows of `x1 y1 x2 y2` in pixel edges."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.errors import InputError

Boxes = Annotated[NDArray[np.float64], "box xyxy"]
TubeletBoxes = Annotated[NDArray[np.float64], "tubelet frame xyxy"]


def as_boxes(xyxy: ArrayLike) -> Boxes:
    """Convert a user's boxes to float64, and check that they are finite and not inside out."""
    boxes = _rows_of_four(xyxy)
    is_valid = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
    if not is_valid.all():
        row = is_valid.argmin()
        raise InputError(f"Box {row} is not x1 y1 x2 y2 with finite values: {boxes[row].tolist()}.")
    return boxes


def _rows_of_four(xyxy: ArrayLike) -> Boxes:
    boxes = np.asarray(xyxy, dtype=np.float64)
    if boxes.size == 0:
        return boxes.reshape(0, 4)
    if boxes.shape[1:] != (4,):
        raise InputError(f"Boxes must have shape (N, 4), not {boxes.shape}.")
    return boxes


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_iou(boxes: ArrayLike, others: ArrayLike) -> Annotated[NDArray[np.float64], "box other"]:
    """Compute the intersection over union of every pair of boxes.

    Args:
        boxes: (N, 4), as `x1 y1 x2 y2`.
        others: (M, 4), likewise.

    Returns:
        (N, M). A pair with no area has 0.

    >>> box_iou([[0, 0, 10, 10]], [[0, 0, 10, 5], [20, 20, 30, 30]])
    array([[0.5, 0. ]])
    """
    boxes, others = _rows_of_four(boxes), _rows_of_four(others)
    x1, y1, x2, y2 = boxes.T[..., None]
    width = np.minimum(x2, others[:, 2]) - np.maximum(x1, others[:, 0])
    height = np.minimum(y2, others[:, 3]) - np.maximum(y1, others[:, 1])
    intersection = np.maximum(width, 0) * np.maximum(height, 0)
    union = areas(boxes)[:, None] + areas(others) - intersection
    return intersection / np.where(union > 0, union, 1)


def widened(boxes: Boxes, margin: float) -> Boxes:
    """Grow each box on every side by `margin` times its width or height."""
    padding = margin * (boxes[:, 2:] - boxes[:, :2])
    return boxes + np.hstack([-padding, padding])


def edge_bands(
    boxes: Boxes, variance: Annotated[NDArray[np.float64], "box xywh"]
) -> Annotated[NDArray[np.float64], "box outer_then_inner corner xy"]:
    """Give the outlines two standard deviations outside and inside each box, for drawing."""
    # An edge is the centre plus half the size.
    outwards = 2 * np.sqrt(variance[:, :2] + variance[:, 2:] / 4)
    inwards = np.minimum(outwards, (boxes[:, 2:] - boxes[:, :2]) / 2)
    sides = np.stack(
        [boxes + np.hstack([-outwards, outwards]), boxes + np.hstack([inwards, -inwards])], 1
    )
    return sides[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]
