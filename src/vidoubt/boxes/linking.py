"""ACT's tube path: from the tubelets of sliding windows to tubes."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.boxes.geometry import Boxes
from vidoubt.boxes.greedy import link, mean_iou, suppress
from vidoubt.boxes.tubelets import Proposals, Tubelets
from vidoubt.errors import InputError

_STRETCH = 32  # Frames.


class Tube(NamedTuple):
    start: int
    boxes: Boxes

    @property
    def stop(self) -> int:
        return self.start + len(self.boxes)

    def between(self, start: int, stop: int) -> Boxes:
        return self.boxes[start - self.start : stop - self.start]


def tube_iou(tube: Tube, other: Tube) -> float:
    """The mean IoU of the boxes in the frames that both cover, times the IoU in time."""
    start, stop = max(tube.start, other.start), min(tube.stop, other.stop)
    if stop <= start:
        return 0.0
    in_time = (stop - start) / (max(tube.stop, other.stop) - min(tube.start, other.start))
    return mean_iou(tube.between(start, stop), other.between(start, stop)) * in_time


class TubeIndex:
    """Tubes by their stretches of time, so that in a long video few need to be compared."""

    def __init__(self) -> None:
        self._tubes: list[Tube] = []
        self._places: dict[int, list[int]] = defaultdict(list)

    def add(self, tube: Tube) -> None:
        for stretch in _stretches(tube):
            self._places[stretch].append(len(self._tubes))
        self._tubes.append(tube)

    def overlaps(self, tube: Tube) -> dict[int, float]:
        """Its IoU with those near it in time, by their place in the order of adding."""
        near = {place for stretch in _stretches(tube) for place in self._places[stretch]}
        return {place: tube_iou(tube, self._tubes[place]) for place in sorted(near)}


def _stretches(tube: Tube) -> range:
    return range(tube.start // _STRETCH, (tube.stop - 1) // _STRETCH + 1)


_AVERAGED = [*XYXY, "entropy", *VARIANCES]


class TubeLinker:
    """Serves one video, and holds nothing but its tubes.

    A window keeps `most` tubelets, suppressed across classes at `any_class_iou`, and of those
    `most_per_class`, suppressed at `class_iou`. A tube takes one that overlaps its last by
    `link_iou`, and ends after `patience` windows without any (by default, `frames` - 1).
    """

    def __init__(
        self,
        *,
        frames: int = 6,
        any_class_iou: float = 0.7,
        most: int = 300,
        class_iou: float = 0.3,
        most_per_class: int = 10,
        link_iou: float = 0.2,
        patience: int | None = None,
        min_score: float = 0.01,
        min_frames: int = 15,
        tube_iou: float = 0.3,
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
        for row, taker in enumerate(self._takers(tubelets)):
            if taker < 0:  # It starts a tube, which is then the last.
                self._live.append(_Chain(tubelets.labels[row], self._time))
            self._live[taker].add(self._time, tubelets.scores[row], summands[row])
        oldest = self._time - self._patience + 1
        self._ended += [c for c in self._live if c.latest < oldest and self._is_worthy(c)]
        self._live = [c for c in self._live if c.latest >= oldest]
        self._time += 1

    def finish(self) -> pd.DataFrame:
        """A row for each box of the tubes, which are numbered from 0, best first.

        Those under `min_score` or `min_frames` are dropped, and the rest suppressed within each
        class at `tube_iou`. `time` counts from the first window's first frame.
        """
        chains = [*self._ended, *filter(self._is_worthy, self._live)]
        kept: list[_Chain] = []
        rivals: dict[int, TubeIndex] = defaultdict(TubeIndex)
        for chain in sorted(chains, key=lambda chain: -chain.score):
            tube = Tube(chain.start, chain.means()[:, :4].copy())
            if all(iou <= self._tube_iou for iou in rivals[chain.label].overlaps(tube).values()):
                rivals[chain.label].add(tube)
                kept.append(chain)
        return _table(kept)

    def _shortlist(self, window: Proposals) -> Tubelets:
        """Class by class, best first."""
        alike = np.zeros(len(window.boxes), np.int64)
        rows = suppress(window.boxes, window.scores.max(axis=1), alike, *self._across)
        boxes, by_class = window.boxes[rows], window.scores[rows].T.copy()
        kept = [rows[suppress(boxes, scores, alike, *self._within)] for scores in by_class]
        labels = np.repeat(np.arange(len(kept)), list(map(len, kept)))
        return window.labelled(np.concatenate(kept), labels)

    def _takers(self, tubelets: Tubelets) -> NDArray[np.intp]:
        """For each tubelet, the live tube that takes it, or -1. Better tubes choose first."""
        self._live.sort(key=lambda chain: -chain.score)
        ends = np.array([chain.end for chain in self._live]).reshape(-1, self._frames, 4)
        lags = np.array([self._time - chain.latest for chain in self._live], np.int64)
        labels = np.array([chain.label for chain in self._live], np.int64)
        return link(ends, lags, labels, tubelets.boxes, tubelets.labels, self._link_iou)

    def _is_worthy(self, chain: _Chain) -> bool:
        return chain.score >= self._min_score and len(chain) >= self._min_frames


class _Chain:
    """A tube's tubelets, as their sums in each frame."""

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
    """For each box, the values of `_AVERAGED`, then a 1 that counts it."""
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
