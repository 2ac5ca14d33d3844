"""From the estimates of one or more seeds to a standard error, an interval and a p-value."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, stdtrit

from vidoubt.scores.resampling import AmongSplits, Estimate, Vector

ALPHA = 0.05

ROUNDING = 1e-9
"""A difference or a deviation below this is none."""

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
        """At 95%."""
        margin = self._margin(ALPHA)
        return self.value - margin, self.value + margin

    @property
    def rate_interval(self) -> tuple[float, float]:
        """At 95%, for a score between 0 and 1, which errs further away from its nearer bound."""
        if not 0 < self.value < 1:
            return self.interval
        centre, margin = logit(self.value), self._margin(ALPHA) / (self.value * (1 - self.value))
        return float(expit(centre - margin)), float(expit(centre + margin))

    @property
    def p_value(self) -> float:
        """For a true value of zero: the level at which the interval just reaches it."""
        if math.isnan(self._margin(ALPHA)):
            return math.nan
        if (size := abs(self.value)) < ROUNDING:
            return 1.0
        if self._margin(_SMALLEST_P) <= size:
            return 0.0
        return brentq(lambda alpha: self._margin(alpha) - size, _SMALLEST_P, 1, xtol=_SMALLEST_P)

    def _margin(self, alpha: float) -> float:
        """Banerjee's: each component has its own t. One t for all runs narrow with few seeds."""
        squares = [var * stdtrit(freedom, alpha / 2) ** 2 for var, freedom in self.components]
        return math.sqrt(sum(squares)) if squares else math.nan


def pool(seeds: Sequence[Estimate]) -> Summary:
    """The mean of the seeds' estimates, with the error from both the data and the seeds."""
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
    """Holm's adjusted p-values: below `ALPHA`, the chance of any false finding is at most that.

    A NaN is no comparison, and stays NaN.
    """
    raw = np.array(p_values, np.float64)
    order = np.argsort(raw)[: np.count_nonzero(~np.isnan(raw))]
    adjusted = raw.copy()
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _data_variances(seeds: Sequence[Estimate]) -> tuple[float, float]:
    """The variance that the units give the seeds' mean, and how much of it is also among seeds.

    That part, one seed's luck on one unit, must not be counted twice.
    """
    alone = float(np.mean([each.deviation**2 for each in seeds]))
    if len(seeds) == 1 or len({len(each.replicates) for each in seeds}) > 1:
        return alone, 0
    together = seeds[0].of(np.mean([np.append(*each) for each in seeds], axis=0)).deviation ** 2
    return together, (alone - together) / (len(seeds) - 1)
