"""Cross-validation splits: which rows train, validate and test a meta model."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from vidoubt.bounds import Natural, OpenFraction
from vidoubt.errors import InputError

Indices = NDArray[np.intp]
SplitCount = Annotated[int, Ge(2)]

STRETCHES = "stretches of time"
"""In a description, where the units are not whole videos."""

_MIN_VIDEOS = 3
"""With fewer, stretches of time are held out and not whole videos."""
_SHARE_TOLERANCE = 2
"""Whole videos validate if they come within this factor of the share of frames asked for."""
_MAX_INNER_GAP = 0.2
"""The share of the fitted frames that the gap beside a validation stretch may take."""


class Split(NamedTuple):
    """The indices of one split's rows."""

    train: Indices
    validation: Indices
    test: Indices


class Splits(NamedTuple):
    """All splits of a cross-validation, with a sentence that describes them."""

    each: list[Split]
    description: str
    units: NDArray[np.integer] | None
    """Each row's video or stretch, if the test parts are pooled. A unit lies in one test part."""


@dataclass(frozen=True, kw_only=True)
class VideoSplit:
    """Hold out whole videos in turn or, with too few, stretches of time with a gap around them.

    Args:
        count: The maximum number of folds.
        gap: Frames left out on each side of a held-out stretch.
        validation: The share of the frames left for fitting that validates.

    >>> video, time = np.array([0, 0, 1, 1, 2, 2]), np.arange(6)
    >>> VideoSplit(count=10, gap=0, validation=0.5)(video, time).each[0]
    Split(train=array([4, 5]), validation=array([2, 3]), test=array([0, 1]))
    """

    count: SplitCount
    gap: Natural
    validation: OpenFraction

    def __call__(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Splits:
        """Split rows, given each one's video and time.

        `time` counts frames through all videos. Rows with the same time stay together.
        """
        times, first_rows, frame = np.unique(time, return_index=True, return_inverse=True)
        _, videos = np.unique(video[first_rows], return_inverse=True)
        if len(lengths := np.bincount(videos)) >= _MIN_VIDEOS:
            folds = _balanced_folds(lengths, self.count)[videos]
            kind, units, gap = "whole videos held out in turn", video, None
        else:
            folds = np.arange(len(times)) * min(self.count, len(times)) // len(times)
            kind = f"{STRETCHES} held out in turn, with a gap of {self.gap} frames"
            units, gap = folds[frame], self.gap
        each = [
            _rows(frame, self._hold_out(np.flatnonzero(folds == fold), videos, times, gap))
            for fold in np.unique(folds)
        ]
        return Splits(each, f"split=video: {len(each)} folds, {kind}.", units)

    def whole(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Split:
        """Split all rows into training and validation, for the final model."""
        times, first_rows, frame = np.unique(time, return_index=True, return_inverse=True)
        frames = np.arange(len(times))
        return _rows(frame, Split(*self._share(frames, video[first_rows], times), frames[:0]))

    def _hold_out(
        self,
        test: Indices,
        videos: NDArray[np.integer],
        times: NDArray[np.integer],
        gap: int | None,
    ) -> Split:
        """Split the frames around `test`: a stretch with a `gap`, or else whole videos."""
        if gap is None:
            # Starting after the tested video, so that each fold validates on others.
            fitted = np.roll(np.arange(len(times)), -test[0])
            return Split(*self._share(fitted[~np.isin(fitted, test)], videos, times), test)
        before, after = times[test[0]] - times, times - times[test[-1]]
        if len(fitted := np.flatnonzero(np.maximum(before, after) > gap)) < 2:
            raise InputError(
                f"{len(times)} frames are too few to hold out a stretch with a gap of "
                f"{gap} frames on each side. Lower max_history, or give more frames."
            )
        # At an end, a validation stretch costs one gap and not two.
        from_far_end = fitted if before[0] > after[-1] else fitted[::-1]
        return Split(*self._share(from_far_end, videos, times), test)

    def _share(
        self, frames: Indices, videos: NDArray[np.integer], times: NDArray[np.integer]
    ) -> tuple[Indices, Indices]:
        """Divide frames into training and validation: whole videos, or else the first stretch."""
        videos, times = videos[frames], times[frames]
        wanted = self.validation * len(frames)
        is_chosen = np.isin(videos, _videos_of_about(wanted, videos))
        is_near_share = 1 / _SHARE_TOLERANCE <= is_chosen.sum() / wanted <= _SHARE_TOLERANCE
        if is_near_share and not is_chosen.all():
            return frames[~is_chosen], frames[is_chosen]
        count = _first_share(self.validation, len(frames))
        gap = inner_gap(self.gap, len(frames) - count)
        is_apart = (videos != videos[count - 1]) | (abs(times - times[count - 1]) > gap)
        return frames[count:][is_apart[count:]], frames[:count]


def inner_gap(gap: int, frames: int) -> int:
    """The gap between validation and training frames: `gap`, or less if `frames` are few."""
    return min(gap, int(_MAX_INNER_GAP * frames))


def _balanced_folds(lengths: NDArray[np.integer], count: int) -> Indices:
    """Each video's fold: the longest goes first, each to the fold with the fewest frames."""
    folds, filled = np.empty(len(lengths), np.intp), np.zeros(count, int)
    for video in np.argsort(-lengths, kind="stable"):
        folds[video] = filled.argmin()
        filled[folds[video]] += lengths[video]
    return folds


def _videos_of_about(wanted: float, videos: NDArray[np.integer]) -> list[int]:
    """Take each video, in order, that brings the number of frames nearer to `wanted`."""
    chosen = []
    for video, length in Counter(videos.tolist()).items():
        if length < 2 * wanted:
            chosen.append(video)
            wanted -= length
    return chosen


def _first_share(share: float, total: int) -> int:
    """A share of `total`, rounded so that both parts have at least one."""
    return min(max(round(share * total), 1), total - 1)


def _rows(frame: Indices, frames: Split) -> Split:
    """From a split of frames to one of rows, given each row's frame."""
    return Split(*(np.flatnonzero(np.isin(frame, part)) for part in frames))


@dataclass(frozen=True, kw_only=True)
class RandomSplit:
    """The paper's split: rows drawn at random, so neighbouring frames fall on both sides.

    Args:
        count: The number of splits.
        rows: The maximum number of rows that a split draws.
        validation: The share of them that validates.
        test: The share of them that tests.
        seed: For the draws.

    >>> split = RandomSplit(count=2, rows=100, validation=0.1, test=0.2, seed=0)
    >>> [len(part) for part in split(np.zeros(500), np.arange(500)).each[0]]
    [70, 10, 20]
    """

    count: SplitCount
    rows: Annotated[int, Ge(10)]
    validation: OpenFraction
    test: OpenFraction
    seed: Natural

    def __call__(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Splits:
        rng = np.random.default_rng(self.seed)
        rows = min(self.rows, len(time))
        validation, test = round(self.validation * rows), round(self.test * rows)
        train = rows - validation - test
        if min(train, validation, test) < 1:
            raise InputError(f"split: {rows} rows do not fill all of {train}/{validation}/{test}.")
        each = [
            Split(*np.split(rng.permutation(len(time))[:rows], [train, train + validation]))
            for _ in range(self.count)
        ]
        description = (
            f"split=paper: {self.count} random splits of {rows:,} rows, which put neighbouring "
            "frames on both sides."
        )
        return Splits(each, description, None)

    def whole(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Split:
        """Split all rows into training and validation, for the final model."""
        order = np.random.default_rng(self.seed).permutation(len(time))
        count = _first_share(self.validation, len(time))
        return Split(np.sort(order[count:]), np.sort(order[:count]), order[:0])
