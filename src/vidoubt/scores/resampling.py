"""A score's standard error, from a jackknife over the units that were held out.

A unit is a whole video or, with too few, a whole stretch of one. Frames within a unit are too
alike to count as separate evidence. With a handful of units a bootstrap runs narrow, and the
jackknife does not. It also draws nothing at random, so results on the same units are paired.
"""

from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Vector = NDArray[np.floating]
Sampled = Annotated[NDArray[np.floating], "sample ..."]
"""A quantity in the data as they are (row 0), then with each unit left out in turn."""

_MOST_UNITS = 200
_ROUNDING = 1e-12


class Estimate(NamedTuple):
    """A score, and what it is with each unit left out."""

    value: float
    replicates: Vector

    @classmethod
    def of(cls, sampled: Sampled) -> Self:
        return cls(float(sampled[0]), sampled[1:])

    @property
    def evidence(self) -> Vector:
        """The replicates of the units that bear on the score, as a video without labels may not."""
        is_idle = np.isclose(self.replicates, self.value, rtol=_ROUNDING, atol=_ROUNDING)
        return self.replicates if is_idle.all() else self.replicates[~is_idle]

    @property
    def deviation(self) -> float:
        """The standard error. NaN if there is one unit, or the score is undefined without one."""
        count = len(evidence := self.evidence)
        return float(np.sqrt((count - 1) * evidence.var())) if count > 1 else np.nan

    def interval(self, reach: float) -> tuple[float, float]:
        """`reach` deviations to each side."""
        return self.value - reach * self.deviation, self.value + reach * self.deviation

    def minus(self, other: Estimate) -> Self:
        """The paired difference, for two models that were tested on the same units."""
        return type(self)(self.value - other.value, self.replicates - other.replicates)


class CrossValidated(Estimate):
    """A score of models that were each fitted on the units that they were not tested on.

    Leaving a unit out does not refit them, so the jackknife misses the luck that their fits
    share. The allowance for it is empirical; `benchmarks/intervals.py` measures the outcome.
    """

    @property
    def deviation(self) -> float:
        count = len(self.evidence)
        return super().deviation * (count / max(count - 1, 1)) ** 0.5


class AmongSplits(Estimate):
    """A mean over the paper's random splits. They share rows, so they give no interval."""

    @property
    def deviation(self) -> float:
        return float(pd.Series(self.replicates).std())


class Jackknife:
    """Weights that leave out each unit in turn. `units` names the unit of each frame or row.

    Beyond 200 units, neighbours are left out together, which bounds the time.
    """

    def __init__(self, units: ArrayLike) -> None:
        codes, names = pd.factorize(np.asarray(units))
        self.count = min(len(names), _MOST_UNITS)
        self.unit_of: NDArray[np.intp] = codes * self.count // max(len(names), 1)
        self.weights: Annotated[Sampled, "sample unit"] = np.ones((1, self.count))
        if self.count > 1:
            # The others make up for the unit that is left out, so that a total keeps its scale.
            others = (1 - np.eye(self.count)) * self.count / (self.count - 1)
            self.weights = np.vstack([self.weights, others])

    @classmethod
    def of(cls, frames: pd.DataFrame) -> Self:
        """Over each frame's `unit` or, without that column, its `video`."""
        return cls(frames["unit" if "unit" in frames else "video"])

    @property
    def reach(self) -> float:
        """The deviations to each side that make a 95% interval."""
        return float(stdtrit(self.count - 1, 0.975))

    def total(self, times: ArrayLike, values: ArrayLike = 1) -> Sampled:
        """The sum of values (one, or a row, for each of `times`); without any, a count."""
        units, values = self.unit_of[np.asarray(times, np.intp)], np.asarray(values, np.float64)
        sums = np.zeros((self.count, *values.shape[1:]))
        np.add.at(sums, units, values)
        return self.weights @ sums


def mean_estimate(values_per_frame: ArrayLike, frames: pd.DataFrame) -> Estimate:
    """The mean over the frames whose value is not NaN."""
    values, jackknife = np.asarray(values_per_frame, np.float64), Jackknife.of(frames)
    times = np.arange(len(frames))[~np.isnan(values)]
    return Estimate.of(ratio(jackknife.total(times, values[times]), jackknife.total(times)))


class RowSamples:
    """A meta model's test rows: jackknifed if they have a `unit` column, else split by split.

    Rows are weighted by `group`, so that most scores need only each group's sums.
    """

    def __init__(self, predictions: pd.DataFrame) -> None:
        self._is_pooled = "unit" in predictions
        self.weights: Annotated[NDArray[np.floating], "sample group"]
        if self._is_pooled:
            jackknife = Jackknife.of(predictions)
            self.group, self.weights = jackknife.unit_of, jackknife.weights
        else:
            self.group, splits = pd.factorize(predictions["split"])
            self.weights = np.eye(len(splits))
        self._rows = self.weights @ np.bincount(self.group)

    def mean(self, values: NDArray) -> Vector:
        return self.weights @ np.bincount(self.group, values) / self._rows

    def estimates(self, scores: dict[str, Vector]) -> dict[str, Estimate]:
        """From each score in every sample. Over splits, the value is the mean where defined."""
        if self._is_pooled:
            return {name: CrossValidated.of(each) for name, each in scores.items()}
        return {name: AmongSplits(pd.Series(each).mean(), each) for name, each in scores.items()}


def ratio(part: Vector, whole: Vector, undefined: float = np.nan) -> Vector:
    return np.divide(part, whole, out=np.full(part.shape, undefined), where=whole > 0)


def flatten(scores: dict[str, Estimate]) -> dict[str, float]:
    return {
        key: number
        for name, estimate in scores.items()
        for key, number in ((name, estimate.value), (f"{name}_std", estimate.deviation))
    }
