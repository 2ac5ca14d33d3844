"""Pool a score over seeds into a standard error, a confidence interval and a p-value."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, stdtrit

from vidoubt.scores.resampling import AmongSplits, Estimate, Vector, covered_by_any

ALPHA = 0.05

ROUNDING = 1e-9
"""A difference or a deviation below this counts as zero."""

_SMALLEST_P = 1e-12


class Component(NamedTuple):
    """One source of error in a mean."""

    variance: float
    freedom: float
    """The degrees of freedom of that variance. NaN if it gives no interval."""


class Summary(NamedTuple):
    """A mean over seeds, and the sources of its error. With none, its error is unknown."""

    value: float
    components: Sequence[Component] = ()

    @property
    def deviation(self) -> float:
        """The standard error."""
        variances = [each.variance for each in self.components]
        return math.sqrt(sum(variances)) if variances else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        margin = self._margin(ALPHA)
        return self.value - margin, self.value + margin

    @property
    def rate_interval(self) -> tuple[float, float]:
        """The 95% interval of a score between 0 and 1, which is symmetric in log odds."""
        if not 0 < self.value < 1:
            return self.interval
        centre, margin = logit(self.value), self._margin(ALPHA) / (self.value * (1 - self.value))
        return float(expit(centre - margin)), float(expit(centre + margin))

    @property
    def p_value(self) -> float:
        """The two-sided p-value for a true value of zero: the level whose interval ends there."""
        if math.isnan(self._margin(ALPHA)):
            return math.nan
        if (size := abs(self.value)) < ROUNDING:
            return 1.0
        if self._margin(_SMALLEST_P) <= size:
            return 0.0
        return brentq(lambda alpha: self._margin(alpha) - size, _SMALLEST_P, 1, xtol=_SMALLEST_P)

    def _margin(self, alpha: float) -> float:
        """Compute the interval's half-width by Banerjee's method: each component has its own t.

        One t for all would be too narrow with few seeds.
        """
        squares = [var * stdtrit(freedom, alpha / 2) ** 2 for var, freedom in self.components]
        return math.sqrt(sum(squares)) if squares else math.nan


def pool(seeds: Sequence[Estimate]) -> Summary:
    """Average the seeds' estimates, with the error from both the data and the seeds."""
    if not (seeds := [each for each in seeds if not math.isnan(each.value)]):
        return Summary(math.nan)
    values = np.array([each.value for each in seeds])
    mean, count = float(values.mean()), len(seeds)
    if isinstance(seeds[0], AmongSplits):
        splits = AmongSplits(mean, np.concatenate([each.replicates for each in seeds]))
        return Summary(mean, [Component(splits.deviation**2, math.nan)])
    # The seeds cannot stand in for the data's spread.
    if any(math.isnan(each.deviation) for each in seeds):
        return Summary(mean)
    of_data, of_both = _data_variances(seeds)
    components = [Component(of_data, min(len(each.evidence) for each in seeds) - 1)]
    if count > 1:
        components.append(Component(max(values.var(ddof=1) / count - of_both, 0), count - 1))
    return Summary(mean, components)


def holm(p_values: Sequence[float]) -> Vector:
    """Adjust p-values by Holm's method, which controls the family-wise error rate.

    A NaN is no comparison, and stays NaN.

    >>> holm([0.01, 0.04, np.nan]).tolist()
    [0.02, 0.04, nan]
    """
    raw = np.array(p_values, np.float64)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    adjusted = raw.copy()
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _data_variances(seeds: Sequence[Estimate]) -> tuple[float, float]:
    """Compute the variance of the seeds' mean over units, and the part that is also over seeds.

    That part, the interaction of seed and unit, must not be counted twice.
    """
    alone = float(np.mean([each.deviation**2 for each in seeds]))
    if len(seeds) == 1 or len({len(each.replicates) for each in seeds}) > 1:
        return alone, 0
    mean = np.mean([each.sampled for each in seeds], axis=0)
    together = seeds[0].of(mean, covered_by_any(seeds)).deviation ** 2
    return together, (alone - together) / (len(seeds) - 1)
