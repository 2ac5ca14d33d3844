"""Scores with their uncertainty, from resampled blocks of time.

The seed is fixed, so that all results on the same blocks meet the same samples and differences
are paired.
"""

from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Vector = NDArray[np.floating]
Sampled = Annotated[NDArray[np.floating], "sample ..."]
"""A quantity in the data as they are (row 0), then in each bootstrap sample."""

_SEED = 0
_ROW_RESAMPLES = 200
_FRAME_RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    replicates: Vector
    """The score in each split or bootstrap sample; NaN where it is undefined."""

    @classmethod
    def of(cls, sampled: Sampled) -> "Estimate":
        return cls(float(sampled[0]), sampled[1:])

    @property
    def deviation(self) -> float:
        defined = self.replicates[np.isfinite(self.replicates)]
        return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan

    def interval(self, reach: float) -> tuple[float, float]:
        """`reach` deviations to each side."""
        return self.value - reach * self.deviation, self.value + reach * self.deviation

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference, for two models that were tested on the same rows."""
        return Estimate(self.value - other.value, self.replicates - other.replicates)


class FrameBootstrap:
    """Draws a video's blocks from that video, so that a class seen in only one is rarely lost.

    Videos of a single block are drawn from among each other. Where `frames` names a `stratum`,
    that takes the video's place.
    """

    def __init__(self, frames: pd.DataFrame) -> None:
        self.block_of = frames.groupby(["video", "block"], sort=False).ngroup().to_numpy(np.intp)
        firsts = np.unique(self.block_of, return_index=True)[1]
        video = pd.factorize(frames.get("stratum", frames["video"]))[0][firsts]
        strata = np.where(np.bincount(video)[video] > 1, video, -1)
        # One block would give intervals of no width, which is not the same as certainty.
        resamples = _FRAME_RESAMPLES if len(strata) > 1 else 0
        self.weights: Annotated[Sampled, "sample block"] = np.ones((1 + resamples, len(strata)))
        self._freedom = len(strata) - len(np.unique(strata))
        rng = np.random.default_rng(_SEED)
        for stratum in np.unique(strata):
            blocks = np.flatnonzero(strata == stratum)
            self.weights[1:, blocks] = _draw(rng, len(blocks), resamples)

    @property
    def reach(self) -> float:
        """The deviations to each side that make a 95% interval.

        With few blocks, the bootstrap's deviation is both too small and unsure.
        """
        if not self._freedom:
            return np.nan
        return float(stdtrit(self._freedom, 0.975) * np.sqrt(self.weights.shape[1] / self._freedom))

    def total(self, times: ArrayLike, values: ArrayLike = 1) -> Sampled:
        """The sum of values (one, or a row, for each of `times`); without any, a count."""
        blocks, values = self.block_of[np.asarray(times, np.intp)], np.asarray(values, np.float64)
        sums = np.zeros((self.weights.shape[1], *values.shape[1:]))
        np.add.at(sums, blocks, values)
        return self.weights @ sums


def mean_estimate(values_per_frame: ArrayLike, frames: pd.DataFrame) -> Estimate:
    """The mean over the frames whose value is not NaN."""
    values, bootstrap = np.asarray(values_per_frame, np.float64), FrameBootstrap(frames)
    times = np.arange(len(frames))[~np.isnan(values)]
    return Estimate.of(ratio(bootstrap.total(times, values[times]), bootstrap.total(times)))


class RowSamples:
    """A meta model's test rows: bootstrapped if they have a `block` column, else split by split.

    Rows are weighted by `group`, so that most scores need only each group's sums.
    """

    def __init__(self, predictions: pd.DataFrame) -> None:
        self._is_pooled = "block" in predictions
        groups = predictions["block" if self._is_pooled else "split"]
        labels, self.group = np.unique(groups, return_inverse=True)
        self.weights: Annotated[NDArray[np.floating], "sample group"]
        if self._is_pooled:
            drawn = _draw(np.random.default_rng(_SEED), len(labels), _ROW_RESAMPLES)
            self.weights = np.vstack([np.ones(len(labels)), drawn])
        else:
            self.weights = np.eye(len(labels))
        self._rows = self.weights @ np.bincount(self.group)

    def mean(self, values: NDArray) -> Vector:
        return self.weights @ np.bincount(self.group, values) / self._rows

    def estimates(self, scores: dict[str, Vector]) -> dict[str, Estimate]:
        """From each score in every sample. Over splits, the value is the mean where defined."""
        return {
            name: Estimate.of(each) if self._is_pooled else Estimate(pd.Series(each).mean(), each)
            for name, each in scores.items()
        }


def ratio(part: Vector, whole: Vector, undefined: float = np.nan) -> Vector:
    return np.divide(part, whole, out=np.full(part.shape, undefined), where=whole > 0)


def flatten(scores: dict[str, Estimate]) -> dict[str, float]:
    return {
        key: number
        for name, estimate in scores.items()
        for key, number in ((name, estimate.value), (f"{name}_std", estimate.deviation))
    }


def _draw(rng: np.random.Generator, blocks: int, resamples: int) -> NDArray[np.integer]:
    return rng.multinomial(blocks, np.full(blocks, 1 / blocks), size=resamples)
