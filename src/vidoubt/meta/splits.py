"""Which rows train, validate and test a meta model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.errors import InputError

Indices = NDArray[np.intp]

_FEWEST_WHOLE_VIDEOS = 3


class Split(NamedTuple):
    train: Indices
    validation: Indices
    test: Indices


class Splits(NamedTuple):
    each: list[Split]
    description: str
    blocks: Indices | None
    """Each row's block of time, if the test parts are to be pooled and bootstrapped."""


@dataclass(frozen=True, kw_only=True)
class VideoSplit:
    """Hold out whole videos in turn or, with too few, stretches of time with a gap around them."""

    count: int
    gap: int
    validation: float
    block: int

    def __call__(self, video: NDArray[np.integer], time: NDArray[np.integer]) -> Splits:
        """`time` counts frames through all videos, one after the other."""
        videos, times = np.unique(video), np.unique(time)
        if len(videos) >= _FEWEST_WHOLE_VIDEOS:
            parts = np.array_split(videos, min(self.count, len(videos)))
            each = [self._hold_out(np.isin(video, part), time, gap=0) for part in parts]
            kind = "whole videos held out in turn"
        else:
            parts = np.array_split(times, max(1, min(self.count, len(times))))
            each = [self._hold_out(np.isin(time, part), time, self.gap) for part in parts]
            kind = f"stretches of time held out in turn, with a gap of {self.gap} frames"
        description = (
            f"split=video: {len(each)} folds, {kind}. Test predictions are pooled; ± is the "
            f"deviation in a bootstrap over blocks of {self.block} frames."
        )
        return Splits(each, description, (time // self.block).astype(np.intp))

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
        count = np.clip(round(self.validation * len(usable)), 1, len(usable) - 1)
        from_far_end = usable if first - usable[0] > usable[-1] - last else usable[::-1]
        train, validation = np.isin(time, from_far_end[count:]), np.isin(time, from_far_end[:count])
        return Split(np.flatnonzero(train), np.flatnonzero(validation), np.flatnonzero(is_test))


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
            "frames on both sides. Scores are means; ± is the deviation among splits."
        )
        return Splits(each, description, None)
