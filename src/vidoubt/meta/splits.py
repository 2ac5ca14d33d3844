"""Which rows train, validate and test a meta model."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.errors import InputError

Indices = NDArray[np.intp]

STRETCHES = "stretches of time"
"""In a description, where the units are not whole videos."""

_FEWEST_TO_TEST_WHOLE = 3
_SHARE_TOLERANCE = 2
"""Whole videos validate if they come within this factor of the share of frames asked for."""
_LARGEST_INNER_GAP = 0.2
"""The share of the fitted frames that the gap beside a validation stretch may take."""


class Split(NamedTuple):
    train: Indices
    validation: Indices
    test: Indices


class Splits(NamedTuple):
    each: list[Split]
    description: str
    units: NDArray[np.integer] | None
    """Each row's video or stretch, if the test parts are to be pooled. Each lies in one."""


@dataclass(frozen=True, kw_only=True)
class VideoSplit:
    """Hold out whole videos in turn or, with too few, stretches of time with a gap around them."""

    count: int
    gap: int
    validation: float

    def __call__(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Splits:
        """`time` counts frames through all videos. Rows with the same time stay together."""
        times, first_rows, frame = np.unique(time, return_index=True, return_inverse=True)
        _, videos = np.unique(video[first_rows], return_inverse=True)
        if len(lengths := np.bincount(videos)) >= _FEWEST_TO_TEST_WHOLE:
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
        """With no test part, for the model that is put to use."""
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
        """Share frames among training and validation, which takes the first that suit it."""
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
    """As much of `gap` as so many fitted frames can spare, beside a validation stretch."""
    return min(gap, int(_LARGEST_INNER_GAP * frames))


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
    return min(max(round(share * total), 1), total - 1)


def _rows(frame: Indices, frames: Split) -> Split:
    """From a split of frames to one of rows, given each row's frame."""
    return Split(*(np.flatnonzero(np.isin(frame, part)) for part in frames))


@dataclass(frozen=True, kw_only=True)
class RandomSplit:
    """The paper's: rows drawn at random, so an object's neighbouring frames fall on both sides."""

    count: int
    rows: int
    validation: float
    test: float
    seed: int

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
        order = np.random.default_rng(self.seed).permutation(len(time))
        count = _first_share(self.validation, len(time))
        return Split(np.sort(order[count:]), np.sort(order[:count]), order[:0])
