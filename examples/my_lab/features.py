"""A feature: how far each segment's softmax lies from the frame before."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.segments.features import Frame


class Flicker:
    def __init__(self) -> None:
        self.previous: NDArray | None = None

    def reset(self) -> None:
        """Called before each video."""
        self.previous = None

    def __call__(self, frame: Frame) -> dict[str, NDArray]:
        previous = frame.probs if self.previous is None else self.previous
        self.previous = frame.probs.copy()
        change = np.abs(frame.probs - previous).sum(axis=0)
        sums = np.bincount(frame.segments.ids.ravel(), change.ravel())
        return {"flicker": sums / frame.segments.columns["S"]}
