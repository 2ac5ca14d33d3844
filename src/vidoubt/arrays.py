"""Array types with their axes named, and the label that means "no label"."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

UNLABELLED = 255
MAX_CLASSES = UNLABELLED

Labels = Annotated[NDArray[np.uint8], "row col"]
LabelClip = Annotated[NDArray[np.uint8], "frame row col"]
Probs = Annotated[NDArray[np.floating], "class row col"]
Heatmap = Annotated[NDArray[np.floating], "row col"]
SegmentIds = Annotated[NDArray[np.int32], "row col"]
RGBImage = Annotated[NDArray[np.uint8], "row col rgb"]

Size = tuple[int, int]
"""Rows, then columns."""

XYXY = ["x1", "y1", "x2", "y2"]
"""A box's columns in a table."""


def to_numpy(values: Any) -> NDArray:
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16.
    return (tensor.float() if is_narrow else tensor).numpy()
