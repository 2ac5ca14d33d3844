"""The host, which receives the sensor's frames: it tracks objects, or links actions into tubes."""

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
    """Update `sort` with a frame's boxes, so that no track passes from one class to another.

    Each class is shifted far from the others, so one tracker serves them all.
    """
    ids, apart = sort.update(boxes + labels[:, None] * _SIDEWAYS)
    labels = np.rint(apart[:, 0] / _CLASS_GAP).astype(np.int64)
    return Tracks(ids, labels, apart - labels[:, None] * _SIDEWAYS)


class ActionHost:
    """Turn an action detector's windows into detections and tubes. Make one for each video.

    Unlike the sensor, the host can wait for every window that covers a frame.
    """

    def __init__(self, pooler: FramePooler, linker: TubeLinker) -> None:
        self._pooler, self._linker = pooler, linker
        self._padding = 0

    def receive(self, steps: Iterable[Step[ActionObservation]]) -> Iterator[Step[Observation]]:
        """Yield each step a window late, with its frame's pooled boxes as the plain detections."""
        waiting: deque[Step[ActionObservation]] = deque()

        def seen(plain: Detections) -> Step[Observation]:
            capture, sight, kept = waiting.popleft()
            return Step(capture, Observation(plain, sight.sampled), kept)

        for step in steps:
            waiting.append(step)
            window = step.sight.window
            self._padding = window.frames - len(waiting)
            if not self._padding:
                self._linker.update(window)
                yield seen(self._pooler.update(window))
        if self._padding:  # A video shorter than a window has one, padded with its first frame.
            self._linker.update(window)
            yield from map(
                seen, [self._pooler.update(window), *self._pooler.finish()][self._padding :]
            )
        else:
            yield from map(seen, self._pooler.finish())

    def tubes(self) -> pd.DataFrame:
        """Return the table of `TubeLinker.finish`, once all steps have been received."""
        tubes = self._linker.finish()
        return tubes.assign(time=tubes["time"] - self._padding).query("time >= 0")
