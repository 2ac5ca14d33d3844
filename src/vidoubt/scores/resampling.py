"""A score's standard error, from a jackknife over the units that were held out.

A unit is a whole video or, with too few, a whole stretch of one. Frames within a unit are too
alike to count as separate evidence. With a handful of units a bootstrap's intervals are too narrow,
and the jackknife's are not. It also draws nothing at random, so results on the same units are
paired.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Vector = NDArray[np.floating]
Sampled = Annotated[NDArray[np.floating], "sample ..."]
"""A quantity in the data as they are (row 0), then with each unit left out in turn."""

_MAX_UNITS = 200
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score with its jackknife replicates.

    Attributes:
        value: The score on all the data.
        replicates: (units,) The score with each unit left out.
        covered: (units,) Which units have data for this score. A video without labels has none
            for mAP, and adds no certainty. None if that was not recorded.

    Example:
        >>> frames = pd.DataFrame({"video": ["a", "b", "unlabelled"]})
        >>> mean = mean_estimate([1.0, 3.0, np.nan], frames)
        >>> mean.value, mean.deviation, mean.covered.tolist()
        (2.0, 1.0, [True, True, False])
    """

    value: float
    replicates: Vector
    covered: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, sampled: Sampled, covered: NDArray[np.bool_] | None = None) -> Self:
        return cls(float(sampled[0]), sampled[1:], covered)

    @property
    def sampled(self) -> Sampled:
        return np.append(self.value, self.replicates)

    @property
    def evidence(self) -> Vector:
        """The replicates of the covered units."""
        if self.covered is not None:
            return self.replicates[self.covered]
        # Results stored by 0.4.0 count the units whose absence changes the score.
        is_idle = np.isclose(self.replicates, self.value, rtol=_ROUNDING, atol=_ROUNDING)
        return self.replicates if is_idle.all() else self.replicates[~is_idle]

    @property
    def deviation(self) -> float:
        """The standard error. NaN if there is one unit, or the score is undefined without one."""
        count = len(evidence := self.evidence)
        return float(np.sqrt((count - 1) * evidence.var())) if count > 1 else np.nan

    def interval(self, reach: float) -> tuple[float, float]:
        """Return the value ± `reach` standard errors. `Jackknife.reach` makes that 95%."""
        return self.value - reach * self.deviation, self.value + reach * self.deviation

    def minus(self, other: Estimate) -> Self:
        """Return the paired difference, for two models that were tested on the same units."""
        return self.combine(other, np.subtract)

    def combine(self, other: Estimate, function: Callable[[Sampled, Sampled], Sampled]) -> Self:
        """Apply an elementwise `function` to two estimates on the same units."""
        return self.of(function(self.sampled, other.sampled), covered_by_any([self, other]))


class CrossValidated(Estimate):
    """A score of models that were each fitted on the units that they were not tested on.

    Leaving a unit out does not refit them, so the jackknife misses the variance that their fits
    share. The correction for it is empirical; `benchmarks/intervals.py` measures the outcome.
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


def covered_by_any(estimates: Sequence[Estimate]) -> NDArray[np.bool_] | None:
    """Find the units that any of the estimates covers. None unless all of them recorded theirs."""
    masks = [each.covered for each in estimates if each.covered is not None]
    return np.logical_or.reduce(masks) if len(masks) == len(estimates) else None


class Jackknife:
    """Weights that leave out each unit in turn.

    Beyond 200 units, neighbours are left out together, which bounds the time.

    Args:
        units: (frames,) The unit of each frame, or of each row.
        is_scored: (frames,) Which of them can be scored; by default, all. A unit with none is
            never left out, and does not count for a standard error.
    """

    def __init__(self, units: ArrayLike, is_scored: ArrayLike | None = None) -> None:
        codes, names = pd.factorize(np.asarray(units))
        self.count = min(len(names), _MAX_UNITS)
        self.unit_of: NDArray[np.intp] = codes * self.count // max(len(names), 1)
        scored = self.unit_of if is_scored is None else self.unit_of[np.asarray(is_scored, bool)]
        self._covered = np.bincount(scored, minlength=self.count) > 0
        self.weights: Annotated[Sampled, "sample unit"] = np.ones((1, self.count))
        if self.count > 1:
            # The others make up for the unit that is left out, so that a total keeps its scale.
            covered = int(self._covered.sum())
            others = (1 - np.eye(self.count)) * covered / max(covered - 1, 1)
            self.weights = np.vstack([self.weights, np.where(self._covered[:, None], others, 1)])

    @classmethod
    def of(cls, frames: pd.DataFrame, is_scored: ArrayLike | None = None) -> Self:
        """Take each frame's `unit` or, without that column, its `video`."""
        return cls(frames["unit" if "unit" in frames else "video"], is_scored)

    @property
    def reach(self) -> float:
        """Student's t for a 95% interval: its half-width in standard errors."""
        return float(stdtrit(self._covered.sum() - 1, 0.975))

    def total(self, times: ArrayLike, values: ArrayLike = 1) -> Sampled:
        """Sum `values` (one, or a row, for each frame index in `times`). By default, count."""
        units, values = self._units(times), np.asarray(values, np.float64)
        sums = np.zeros((self.count, *values.shape[1:]))
        np.add.at(sums, units, values)
        return self.weights @ sums

    def mean(self, times: ArrayLike, values: ArrayLike) -> Estimate:
        """Estimate the mean of `values`, of which each belongs to a frame in `times`."""
        return self.estimate(ratio(self.total(times, values), self.total(times)), times)

    def estimate(self, sampled: Sampled, *times: ArrayLike) -> Estimate:
        """Make the `Estimate` of a score.

        A rate gives the `times` of the rows that it was computed from, and covers their units. A
        count gives none, and covers every scored unit, since 0 is a count too.
        """
        covered = self._covered
        if times:
            units = np.concatenate([self._units(each) for each in times])
            covered = covered & (np.bincount(units, minlength=self.count) > 0)
        return Estimate.of(sampled, covered[: len(sampled) - 1])  # One unit has no replicate.

    def _units(self, times: ArrayLike) -> NDArray[np.intp]:
        return self.unit_of[np.asarray(times, np.intp)]


def is_labelled(frames: pd.DataFrame) -> NDArray[np.bool_]:
    """Read the column `is_labelled`. Without it, every frame is."""
    return np.broadcast_to(np.asarray(frames.get("is_labelled", True), bool), len(frames))


def mean_estimate(values_per_frame: ArrayLike, frames: pd.DataFrame) -> Estimate:
    """Estimate the mean over the frames whose value is not NaN."""
    values = np.asarray(values_per_frame, np.float64)
    times = np.flatnonzero(~np.isnan(values))
    return Jackknife.of(frames).mean(times, values[times])


class RowSamples:
    """A meta model's predictions: jackknifed if they have a `unit` column, else split by split.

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
        """Average a value for each row, in each sample."""
        return self.weights @ np.bincount(self.group, values) / self._rows

    def estimates(self, scores: dict[str, Vector]) -> dict[str, Estimate]:
        """Make estimates from each score in every sample. Over splits, take the defined mean."""
        if self._is_pooled:
            covered = np.ones(len(self.weights) - 1, bool)  # Every unit has rows.
            return {name: CrossValidated.of(each, covered) for name, each in scores.items()}
        return {name: AmongSplits(pd.Series(each).mean(), each) for name, each in scores.items()}


def ratio(part: Vector, whole: Vector, undefined: float = np.nan) -> Vector:
    """Divide, giving `undefined` where `whole` is not positive."""
    return np.divide(part, whole, out=np.full(part.shape, undefined), where=whole > 0)


def flatten(scores: Mapping[str, Estimate]) -> dict[str, float]:
    """List each score as `<name>` and `<name>_std`, for metrics.json."""
    return {
        key: number
        for name, estimate in scores.items()
        for key, number in ((name, estimate.value), (f"{name}_std", estimate.deviation))
    }


def replicate_table(scores: Mapping[str, Estimate]) -> pd.DataFrame:
    """Make a row for each unit, with each score's replicate and its `covered:<name>`."""
    replicates = {name: each.replicates for name, each in scores.items()}
    covered = {f"covered:{name}": s.covered for name, s in scores.items() if s.covered is not None}
    return pd.DataFrame({**replicates, **covered})


def stored_estimate(name: str, value: float | None, table: pd.DataFrame) -> Estimate:
    """Read a score back from its value and a `replicate_table`, which may lack it."""
    covered = table.get(f"covered:{name}")
    return Estimate(
        np.nan if value is None else value,
        np.asarray(table.get(name, []), np.float64),
        None if covered is None else covered.to_numpy(bool),
    )
