"""One frame's segments."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import SegmentIds
from vidoubt.errors import InputError

Columns = dict[str, Annotated[NDArray, "segment"]]


@dataclass(frozen=True, eq=False)
class Segments:
    """A table with a row per segment, in order of first pixel, and a map of where each lies."""

    ids: SegmentIds
    """Each pixel's row in the columns, or -1 if its segment was dropped."""
    columns: Columns

    def __len__(self) -> int:
        return len(self.columns["label"])

    def select(self, mask: ArrayLike) -> Segments:
        """Keep the rows where `mask` is true, and number them from 0 again."""
        mask = np.asarray(mask)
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
    """A look-up from each of `count` rows to its place in `kept`, or to -1. It maps -1 to -1."""
    places = np.full(count + 1, -1, np.int32)
    places[kept] = np.arange(len(kept))
    return places
