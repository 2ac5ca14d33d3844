"""ACT's frame path: from the tubelets of sliding windows to each frame's detections."""

from collections import deque

import numpy as np

from vidoubt.boxes.detections import Detections
from vidoubt.boxes.greedy import suppress
from vidoubt.boxes.tubelets import Proposals, Tubelets


class FramePooler:
    """Serves one video, and holds only its last `frames` windows.

    A window keeps `most` tubelets of `score_floor` or more, suppressed within each class at
    `tubelet_iou`. The boxes that cover a frame are then suppressed within each class at `box_iou`.
    """

    def __init__(
        self,
        *,
        frames: int = 6,
        score_floor: float = 0.01,
        tubelet_iou: float = 0.45,
        most: int = 200,
        box_iou: float = 0.3,
    ) -> None:
        self._frames, self._score_floor, self._most = frames, score_floor, most
        self._tubelet_iou, self._box_iou = tubelet_iou, box_iou
        self._newest_first: deque[Tubelets] = deque(maxlen=frames)

    def update(self, window: Proposals) -> Detections:
        """Take the next window, and report its first frame, which no later one covers."""
        window.require_frames(self._frames)
        tubelets = window.labelled(*np.nonzero(window.scores >= self._score_floor))
        kept = tubelets.nms(max_iou=self._tubelet_iou, most=self._most)
        self._newest_first.appendleft(kept)
        return self._pool(0)

    def finish(self) -> list[Detections]:
        """The last window's other frames."""
        return [self._pool(frame) for frame in range(1, self._frames) if self._newest_first]

    def _pool(self, frame: int) -> Detections:
        """`frame` counts from the start of the newest window."""
        covering = zip(self._newest_first, range(frame, self._frames), strict=False)
        pool = Detections.joined([tubelets.at(place) for tubelets, place in covering])
        return pool[suppress(pool.boxes, pool.scores, pool.labels, self._box_iou, len(pool))]
