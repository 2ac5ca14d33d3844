"""Link the tubelets of sliding windows into action tubes, as ACT does for video mAP."""

from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import XYXY
from vidoubt.bounds import Count, Fraction
from vidoubt.boxes.detections import VARIANCES
from vidoubt.boxes.kernels import greedy_nms, link
from vidoubt.boxes.tubelets import Proposals, Tubelets
from vidoubt.boxes.tubes import Tube, TubeIndex
from vidoubt.errors import InputError

_AVERAGED = [*XYXY, "entropy", *VARIANCES]


class TubeLinker:
    """Turn a video's tubelets into tubes. Make one for each video; it holds only the tubes.

    Args:
        frames: The length K of a tubelet.
        any_class_iou: The IoU for NMS of a window's tubelets, by their best score in any class.
        most: The maximum number of tubelets that this keeps.
        class_iou: The IoU for a second NMS, for each class.
        most_per_class: The maximum number of tubelets that this keeps.
        link_iou: The IoU with a tube's last tubelet that a tubelet needs to continue it.
        patience: A tube ends after this many windows without a tubelet. By default K - 1.
        min_score: Tubes with a lower mean score are dropped.
        min_frames: Shorter tubes are dropped.
        tube_iou: The IoU for NMS of tubes within each class.

    >>> linker = TubeLinker(frames=2, min_frames=3)
    >>> for x in (0, 2):
    ...     linker.update(Proposals([[[x, 0, x + 10, 10], [x + 2, 0, x + 12, 10]]], [[0.9]]))
    >>> linker.finish()[["tube", "time", "x1"]]
       tube  time   x1
    0     0     0  0.0
    1     0     1  2.0
    2     0     2  4.0
    """

    def __init__(
        self,
        *,
        frames: Count = 6,
        any_class_iou: Fraction = 0.7,
        most: Count = 300,
        class_iou: Fraction = 0.3,
        most_per_class: Count = 10,
        link_iou: Fraction = 0.2,
        patience: Count | None = None,
        min_score: Fraction = 0.01,
        min_frames: Count = 15,
        tube_iou: Fraction = 0.3,
    ) -> None:
        self._patience = max(frames - 1, 1) if patience is None else patience
        if not 1 <= self._patience <= frames:  # With more, a tube could skip a frame.
            raise InputError(f"Patience must be from 1 to {frames} frames, not {self._patience}.")
        self._across, self._within = (any_class_iou, most), (class_iou, most_per_class)
        self._frames, self._link_iou, self._tube_iou = frames, link_iou, tube_iou
        self._min_score, self._min_frames = min_score, min_frames
        self._time = 0
        self._live: list[_Chain] = []
        self._ended: list[_Chain] = []

    def update(self, window: Proposals) -> None:
        """Take the next window, even if it has no tubelets."""
        window.require_frames(self._frames)
        tubelets = self._shortlist(window)
        summands = _summands(tubelets)
        for row, tube in enumerate(self._continued(tubelets)):
            if tube < 0:  # It starts a tube, which is then the last.
                self._live.append(_Chain(tubelets.labels[row], self._time))
            self._live[tube].add(self._time, tubelets.scores[row], summands[row])
        oldest = self._time - self._patience + 1
        self._ended += [c for c in self._live if c.latest < oldest and self._is_kept(c)]
        self._live = [c for c in self._live if c.latest >= oldest]
        self._time += 1

    def finish(self) -> pd.DataFrame:
        """Return a table with a row for each box of the tubes, which are numbered best first.

        Its columns are `tube`, `label`, `score`, `time` (from the first window's first frame), and
        the mean box, `entropy` and variances of the tubelets that cover the frame.
        """
        chains = [*self._ended, *filter(self._is_kept, self._live)]
        kept: list[_Chain] = []
        rivals: dict[int, TubeIndex] = defaultdict(TubeIndex)
        for chain in sorted(chains, key=lambda chain: -chain.score):
            tube = Tube(chain.start, chain.means()[:, :4])
            if all(iou <= self._tube_iou for iou in rivals[chain.label].overlaps(tube).values()):
                rivals[chain.label].add(tube)
                kept.append(chain)
        return _table(kept)

    def _shortlist(self, window: Proposals) -> Tubelets:
        """Run both rounds of NMS, and return the tubelets class by class, best first."""
        one_class = np.zeros(len(window.boxes), np.int64)
        rows = greedy_nms(window.boxes, window.scores.max(axis=1), one_class, *self._across)
        boxes, by_class = window.boxes[rows], window.scores[rows].T
        kept = [rows[greedy_nms(boxes, scores, one_class, *self._within)] for scores in by_class]
        labels = np.repeat(np.arange(len(kept)), list(map(len, kept)))
        return window.labelled(np.concatenate(kept), labels)

    def _continued(self, tubelets: Tubelets) -> NDArray[np.intp]:
        """Find the live tube that each tubelet continues, or -1. Better tubes choose first."""
        self._live.sort(key=lambda chain: -chain.score)
        ends = np.array([chain.end for chain in self._live]).reshape(-1, self._frames, 4)
        lags = [self._time - chain.latest for chain in self._live]
        labels = [chain.label for chain in self._live]
        return link(ends, lags, labels, tubelets.boxes, tubelets.labels, self._link_iou)

    def _is_kept(self, chain: _Chain) -> bool:
        return chain.score >= self._min_score and len(chain) >= self._min_frames


class _Chain:
    """A tube that is being linked. It keeps the sums of its tubelets in each frame."""

    def __init__(self, label: int, start: int) -> None:
        self.label, self.start = label, start
        self._sums = np.zeros((0, len(_AVERAGED) + 1))
        self._total, self._count = 0.0, 0

    def __len__(self) -> int:
        return self.latest - self.start + len(self.end)

    @property
    def score(self) -> float:
        return self._total / self._count

    def add(self, time: int, score: float, summands: NDArray[np.float64]) -> None:
        self.latest, self.end = time, summands[:, :4].copy()
        self._total += score
        self._count += 1
        if len(self) > len(self._sums):  # Room to spare, so that a long tube is rarely copied.
            self._sums = np.vstack([self._sums, np.zeros((len(self), summands.shape[1]))])
        self._sums[time - self.start : len(self)] += summands

    def means(self) -> NDArray[np.float64]:
        return self._sums[: len(self), :-1] / self._sums[: len(self), -1:]


def _summands(tubelets: Tubelets) -> NDArray[np.float64]:
    """Give each box's values of `_AVERAGED`, then a 1 that counts it."""
    ones = np.ones_like(tubelets.boxes[..., :1])
    entropy = tubelets.entropy[:, None, None] * ones
    return np.concatenate([tubelets.boxes, entropy, tubelets.variance, ones], axis=2)


def _table(chains: list[_Chain]) -> pd.DataFrame:
    tube = np.repeat(np.arange(len(chains)), np.array(list(map(len, chains)), np.intp))
    means = np.vstack([np.empty((0, len(_AVERAGED))), *(chain.means() for chain in chains)])
    return pd.DataFrame(
        {
            "tube": tube,
            "label": np.array([chain.label for chain in chains], np.int64)[tube],
            "score": np.array([chain.score for chain in chains])[tube],
            "time": np.array([c.start + i for c in chains for i in range(len(c))], np.int64),
            **dict(zip(_AVERAGED, means.T, strict=True)),
        }
    )
