"""The host of an action detector: each frame's boxes, and the video's tubes."""

from collections import deque
from collections.abc import Iterable, Iterator

import pandas as pd

from vidoubt.boxes.detections import Detections, Sight
from vidoubt.boxes.linking import TubeLinker
from vidoubt.boxes.pooling import FramePooler
from vidoubt.boxes.tubelets import ActionSight
from vidoubt.camera.loop import Step


class ActionHost:
    """Serves one video. Unlike the sensor, it can wait for every window that covers a frame."""

    def __init__(self, pooler: FramePooler, linker: TubeLinker) -> None:
        self._pooler, self._linker = pooler, linker
        self._lacking = 0

    def receive(self, steps: Iterable[Step[ActionSight]]) -> Iterator[Step[Sight]]:
        """The same steps, a window late, each with its frame's pooled boxes as the plain ones."""
        waiting: deque[Step[ActionSight]] = deque()

        def seen(plain: Detections) -> Step[Sight]:
            capture, sight, kept = waiting.popleft()
            return Step(capture, Sight(plain, sight.sampled), kept)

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
