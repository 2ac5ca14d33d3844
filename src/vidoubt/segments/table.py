"""`Segments`: the table of one frame's segments. It needs no numba."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import SegmentIds, to_numpy
from vidoubt.errors import InputError

Columns = dict[str, Annotated[NDArray, "segment"]]


@dataclass(frozen=True, eq=False)
class Segments:
    """A table with a row for each segment of a frame, and a map of where each segment lies.

    `measure` returns the rows in the order of their first pixels.

    Attributes:
        ids: (H, W) int32. Each pixel's row in the columns, or -1 if its segment was dropped.
        columns: An (N,) array for each name. `label` is the predicted class.

    Example:
        >>> segments = Segments(np.array([[0, 1, 1, 2]]), {"label": np.array([5, 7, 5])})
        >>> kept = segments.select(segments.columns["label"] == 5)
        >>> len(kept), kept.ids.tolist()
        (2, [[0, -1, -1, 1]])
    """

    ids: SegmentIds
    columns: Columns

    def __post_init__(self) -> None:
        # One type and layout, or numba would compile each kernel again for every other.
        ids = np.require(to_numpy(self.ids), np.int32, ["C", "ALIGNED", "WRITEABLE"])
        object.__setattr__(self, "ids", ids)
        object.__setattr__(self, "columns", {k: to_numpy(v) for k, v in self.columns.items()})

    def __len__(self) -> int:
        return len(self.columns["label"])

    def select(self, mask: ArrayLike) -> Segments:
        """Keep the rows where the (N,) boolean `mask` is true, and number them from 0 again."""
        mask = to_numpy(mask)
        if mask.dtype != bool or mask.shape != (len(self),):
            raise InputError(
                f"mask must be {len(self)} booleans, one per segment; "
                f"got {mask.dtype} of shape {mask.shape}"
            )
        kept = np.flatnonzero(mask)
        return Segments(
            ids=renumbering(kept, len(self)).take(self.ids),
            columns={name: values[kept] for name, values in self.columns.items()},
        )


def renumbering(kept: NDArray[np.intp], count: int) -> NDArray[np.int32]:
    """Map each of `count` rows to its index in `kept`, or to -1. Index -1 also gives -1."""
    places = np.full(count + 1, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places
