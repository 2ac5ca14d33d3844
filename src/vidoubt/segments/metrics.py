"""The paper's metrics, from pixel counts and sums."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.segments.names import heatmap_columns
from vidoubt.segments.table import Columns


class Metrics:
    """Turns sums over segments into columns, given each segment's pixel counts."""

    def __init__(self, boundary: NDArray, interior: NDArray) -> None:
        self._boundary, self._interior = boundary, interior
        self._size = boundary + interior
        # A sum over no pixels is 0, so dividing it by 1 gives the mean of 0 that we want.
        self._per_pixel = 1 / np.maximum(self._size, 1)
        self._per_boundary = 1 / np.maximum(boundary, 1)
        self._per_interior = 1 / np.maximum(interior, 1)

    def sizes(self) -> Columns:
        counts = (self._size, self._interior, self._boundary)
        relative = (_scale(count, self._per_boundary) for count in counts[:2])
        values = (*(count.astype(np.int64) for count in counts), *relative)
        return dict(zip(heatmap_columns("S"), values, strict=True))

    def mean(self, total: NDArray) -> NDArray[np.float32]:
        return _scale(total, self._per_pixel)

    def heatmap(self, name: str, boundary: NDArray, interior: NDArray) -> Columns:
        total = boundary + interior
        values = (
            self.mean(total),
            _scale(interior, self._per_interior),
            _scale(boundary, self._per_boundary),
            # A mean times a relative size: the pixel count cancels.
            _scale(total, self._per_boundary),
            _scale(interior, self._per_boundary),
        )
        return dict(zip(heatmap_columns(name), values, strict=True))


def _scale(total: NDArray, factor: NDArray) -> NDArray[np.float32]:
    return (total * factor).astype(np.float32)
