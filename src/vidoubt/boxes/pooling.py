"""Pool the tubelets of sliding windows into each frame's detections, as ACT does for frame mAP."""

from collections import deque

import numpy as np

from vidoubt.bounds import Count, Fraction
from vidoubt.boxes.detections import Detections
from vidoubt.boxes.kernels import greedy_nms
from vidoubt.boxes.tubelets import Proposals, Tubelets


class FramePooler:
    """Turn a video's tubelets into each frame's detections. Make one for each video.

    It holds only the last `frames` windows.

    Args:
        frames: The length K of a tubelet.
        score_floor: The score threshold of a tubelet in a class.
        tubelet_iou: The IoU for NMS of a window's tubelets, within each class.
        most: The maximum number of tubelets that a window keeps.
        box_iou: The IoU for NMS of the boxes that cover a frame, within each class.

    >>> pooler = FramePooler(frames=2)
    >>> window = Proposals([[[0, 0, 10, 10], [2, 0, 12, 10]]], scores=[[0.9]])
    >>> [each.boxes[:, 0].tolist() for each in [pooler.update(window), *pooler.finish()]]
    [[0.0], [2.0]]
    """

    def __init__(
        self,
        *,
        frames: Count = 6,
        score_floor: Fraction = 0.01,
        tubelet_iou: Fraction = 0.45,
        most: Count = 200,
        box_iou: Fraction = 0.3,
    ) -> None:
        self._frames, self._score_floor, self._most = frames, score_floor, most
        self._tubelet_iou, self._box_iou = tubelet_iou, box_iou
        self._newest_first: deque[Tubelets] = deque(maxlen=frames)

    def update(self, window: Proposals) -> Detections:
        """Take the next window, and return its first frame's detections, which are now complete."""
        window.require_frames(self._frames)
        tubelets = window.labelled(*np.nonzero(window.scores >= self._score_floor))
        kept = tubelets.nms(max_iou=self._tubelet_iou, max_detections=self._most)
        self._newest_first.appendleft(kept)
        return self._pool(0)

    def finish(self) -> list[Detections]:
        """Return the detections of the last window's remaining frames."""
        return [self._pool(frame) for frame in range(1, self._frames) if self._newest_first]

    def _pool(self, frame: int) -> Detections:
        """Run NMS on all boxes in a frame. `frame` counts from the start of the newest window."""
        covering = zip(self._newest_first, range(frame, self._frames), strict=False)
        pool = Detections.joined([tubelets.at(place) for tubelets, place in covering])
        return pool[greedy_nms(pool.boxes, pool.scores, pool.labels, self._box_iou, len(pool))]
