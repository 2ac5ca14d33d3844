"""Array types with their axes named, and the conversion of a user's arrays and tensors."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

UNLABELLED = 255
"""The label of a pixel that has no target."""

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
    """Convert an array, a sequence or a torch tensor on any device, without importing torch.

    An array is returned as it is. A tensor of half precision becomes float32.
    """
    if not hasattr(values, "detach"):
        return np.asarray(values)
    tensor = values.detach().cpu()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy has no bfloat16.
    return (tensor.float() if is_narrow else tensor).numpy(force=True)


def read_only(values: Any, dtype: DTypeLike | None = None) -> NDArray:
    """Return a view of `values` that cannot be written to. It copies only to change the type."""
    view = np.asarray(to_numpy(values), dtype).view()
    view.flags.writeable = False
    return view
