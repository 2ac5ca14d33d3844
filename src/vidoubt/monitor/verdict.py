"""One frame's segments, judged."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import Picture
from vidoubt.errors import InputError
from vidoubt.meta.model import Values
from vidoubt.report.segments.overlays import paint_iou
from vidoubt.segments import Segments
from vidoubt.tensors import to_numpy

_OPACITY = 0.6


@dataclass(frozen=True, eq=False)
class Verdict:
    """The arrays have a value for each row of `segments`, which are those with an interior."""

    segments: Segments
    track_ids: NDArray[np.int64]
    p_false_positive: Values
    predicted_iou: Values
    iou_low: Values
    iou_high: Values
    """The true IoU lies between `iou_low` and this nine times in ten."""

    def overlay(self, picture: ArrayLike | None = None) -> Picture:
        """The segments outlined, from red (IoU 0) to blue (1), over an RGB picture if given."""
        ids = self.segments.ids
        # The extra colour is grey, and serves the pixels whose id is -1.
        painted = paint_iou(np.append(self.predicted_iou, np.nan)).take(ids, axis=0)
        is_outline = np.zeros(ids.shape, bool)
        is_outline[:, 1:] = ids[:, 1:] != ids[:, :-1]
        is_outline[1:] |= ids[1:] != ids[:-1]
        painted.reshape(-1, 3)[np.flatnonzero(is_outline)] //= 2
        if picture is None:
            return painted
        below = to_numpy(picture)
        if below.shape != painted.shape or below.dtype != np.uint8:
            raise InputError(
                f"picture must be uint8 of shape {painted.shape}; "
                f"got {below.dtype} of shape {below.shape}"
            )
        return cv2.addWeighted(painted, _OPACITY, below, 1 - _OPACITY, 0).astype(np.uint8)
