"""Which rows train, validate and test a meta model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.errors import InputError

Indices = NDArray[np.intp]

_FEWEST_TO_TEST_WHOLE = 3
_FEWEST_TO_VALIDATE_WHOLE = 4
"""Of the videos left for fitting: with fewer, one would be too large a share."""


class Split(NamedTuple):
    train: Indices
    validation: Indices
    test: Indices


class Splits(NamedTuple):
    each: list[Split]
    description: str
    units: NDArray[np.integer] | None
    """Each row's video or stretch, if the test parts are to be pooled and resampled by these."""


@dataclass(frozen=True, kw_only=True)
class VideoSplit:
    """Hold out whole videos in turn or, with too few, stretches of time with a gap around them."""

    count: int
    gap: int
    validation: float

    def __call__(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Splits:
        """`time` counts frames through all videos, one after the other."""
        videos, times = np.unique(video), np.unique(time)
        if len(videos) >= _FEWEST_TO_TEST_WHOLE:
            parts = np.array_split(videos, min(self.count, len(videos)))
            each = [self._hold_out_videos(part, video, time) for part in parts]
            kind, units = "whole videos held out in turn", video
        else:
            parts = np.array_split(times, min(self.count, len(times)))
            each = [self._hold_out(np.isin(time, part), time, self.gap) for part in parts]
            kind = f"stretches of time held out in turn, with a gap of {self.gap} frames"
            units = np.searchsorted([part[-1] for part in parts], time)
        return Splits(each, f"split=video: {len(each)} folds, {kind}.", units)

    def whole(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Split:
        """With no test part, for the model that is put to use."""
        videos = np.unique(video)
        unit = video if len(videos) >= _FEWEST_TO_VALIDATE_WHOLE else time
        return _split(unit, np.unique(unit), self.validation, np.zeros(len(time), bool))

    def _hold_out_videos(
        self, tested: NDArray[np.integer], video: NDArray[np.integer], time: NDArray[np.integer]
    ) -> Split:
        is_test = np.isin(video, tested)
        others = np.unique(video[~is_test])
        if len(others) < _FEWEST_TO_VALIDATE_WHOLE:
            return self._hold_out(is_test, time, gap=0)
        following = np.roll(others, -np.searchsorted(others, tested[0]))
        return _split(video, following, self.validation, is_test)

    def _hold_out(self, is_test: NDArray[np.bool_], time: NDArray[np.integer], gap: int) -> Split:
        first, last = time[is_test].min(), time[is_test].max()
        distance = np.maximum(first - time, time - last)
        usable = np.unique(time[~is_test & (distance > gap)])
        if len(usable) < 2:
            raise InputError(
                f"{len(np.unique(time))} frames are too few to hold out a stretch with a gap of "
                f"{gap} frames on each side. Lower max_history, or give more frames."
            )
        # At an end, the validation stretch borders on training frames on one side only.
        from_far_end = usable if first - usable[0] > usable[-1] - last else usable[::-1]
        return _split(time, from_far_end, self.validation, is_test)


def _split(
    unit: NDArray[np.integer], fitted: NDArray[np.integer], share: float, is_test: NDArray[np.bool_]
) -> Split:
    """The first `share` of the `fitted` videos or frames validate, and the rest train."""
    count = np.clip(round(share * len(fitted)), 1, len(fitted) - 1)
    masks = np.isin(unit, fitted[count:]), np.isin(unit, fitted[:count]), is_test
    return Split(*map(np.flatnonzero, masks))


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
        return _split(np.arange(len(time)), order, self.validation, np.zeros(len(time), bool))
