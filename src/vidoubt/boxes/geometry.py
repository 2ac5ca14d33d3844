"""Boxes as `x1 y1 x2 y2`."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.errors import InputError

Boxes = Annotated[NDArray[np.float64], "box xyxy"]
TubeletBoxes = Annotated[NDArray[np.float64], "tubelet frame xyxy"]


def as_boxes(xyxy: ArrayLike) -> Boxes:
    """Check a user's boxes. Anything empty is a frame without any."""
    boxes = np.asarray(xyxy, dtype=np.float64)
    if boxes.size == 0:
        return boxes.reshape(0, 4)
    if boxes.shape[1:] != (4,):
        raise InputError(f"Boxes must have shape (N, 4), not {boxes.shape}.")
    is_sound = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
    if not is_sound.all():
        row = is_sound.argmin()
        raise InputError(f"Box {row} is not x1 y1 x2 y2 with finite values: {boxes[row].tolist()}.")
    return boxes


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_iou(boxes: Boxes, others: Boxes) -> Annotated[NDArray[np.float64], "box other"]:
    """0 for a pair with no area."""
    x1, y1, x2, y2 = boxes.T[..., None]
    width = np.minimum(x2, others[:, 2]) - np.maximum(x1, others[:, 0])
    height = np.minimum(y2, others[:, 3]) - np.maximum(y1, others[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    union = areas(boxes)[:, None] + areas(others) - shared
    return shared / np.where(union > 0, union, 1)


def widened(boxes: Boxes, margin: float) -> Boxes:
    """By that share of their size on each side."""
    spare = margin * (boxes[:, 2:] - boxes[:, :2])
    return boxes + np.hstack([-spare, spare])


def edge_bands(
    boxes: Boxes, variance: Annotated[NDArray[np.float64], "box xywh"]
) -> Annotated[NDArray[np.float64], "box outer_then_inner corner xy"]:
    """The outlines two deviations outside and inside each box's edges."""
    # An edge is the centre plus half the size.
    reach = 2 * np.sqrt(variance[:, :2] + variance[:, 2:] / 4)
    inwards = np.minimum(reach, (boxes[:, 2:] - boxes[:, :2]) / 2)
    sides = np.stack(
        [boxes + np.hstack([-reach, reach]), boxes + np.hstack([inwards, -inwards])], 1
    )
    return sides[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]
