"""The host's tracker: SORT within each class."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.boxes.detections import Detections, Observation
from vidoubt.boxes.geometry import Boxes
from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.pooling import FramePooler
from vidoubt.boxes.sort import Sort
from vidoubt.boxes.tubelets import ActionObservation
from vidoubt.camera.loop import Step

_CLASS_GAP = 2.0**20
_SIDEWAYS = np.array([_CLASS_GAP, 0, _CLASS_GAP, 0])


class Tracks(NamedTuple):
    ids: NDArray[np.int64]
    labels: NDArray[np.int64]
    boxes: Boxes


def track_by_class(sort: Sort, boxes: Boxes, labels: NDArray[np.int64]) -> Tracks:
    """One frame's update. With the classes moved far apart, one tracker serves them all."""
    ids, apart = sort.update(boxes + labels[:, None] * _SIDEWAYS)
    labels = np.rint(apart[:, 0] / _CLASS_GAP).astype(np.int64)
    return Tracks(ids, labels, apart - labels[:, None] * _SIDEWAYS)


class ActionHost:
    """Serves one video. Unlike the sensor, it can wait for every window that covers a frame."""

    def __init__(self, pooler: FramePooler, linker: TubeLinker) -> None:
        self._pooler, self._linker = pooler, linker
        self._lacking = 0

    def receive(self, steps: Iterable[Step[ActionObservation]]) -> Iterator[Step[Observation]]:
        """The same steps, a window late, each with its frame's pooled boxes as the plain ones."""
        waiting: deque[Step[ActionObservation]] = deque()

        def seen(plain: Detections) -> Step[Observation]:
            capture, sight, kept = waiting.popleft()
            return Step(capture, Observation(plain, sight.sampled), kept)

        for step in steps:
            waiting.append(step)
            window = step.sight.window
            self._lacking = window.frames - len(waiting)
            if not self._lacking:
                self._linker.update(window)
                yield seen(self._pooler.update(window))
        if self._lacking:  # A video shorter than a window has one, padded with its first frame.
            self._linker.update(window)
            yield from map(
                seen, [self._pooler.update(window), *self._pooler.finish()][self._lacking :]
            )
        else:
            yield from map(seen, self._pooler.finish())

    def tubes(self) -> pd.DataFrame:
        """As `TubeLinker.finish`, once all steps have been received."""
        tubes = self._linker.finish()
        return tubes.assign(time=tubes["time"] - self._lacking).query("time >= 0")
