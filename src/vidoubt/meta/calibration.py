"""Turns a meta model's raw answers into probabilities and intervals that hold on new rows."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from vidoubt.meta.model import Task, Values

COVERAGE = 0.9
"""The share of true IoUs that the intervals are meant to hold."""

_SMALLEST_PROBABILITY = 1e-6
_LEAST_SPREAD = 0.05
_PULL_TO_IDENTITY = 5.0


class Calibration(NamedTuple):
    slope: float
    shift: float
    """Platt's line, from raw to calibrated log odds."""
    reach: float
    """The conformal interval's half-width, in units of `_spread`."""

    @classmethod
    def fit(cls, iou: Values, chance: Values, predicted_iou: Values) -> "Calibration":
        """From the raw answers for rows that the model was not trained on."""
        return cls(*_platt(Task.CLASSIFY.target(iou), chance), _reach(iou, predicted_iou))

    def probability(self, chance: Values) -> Values:
        return expit(self.slope * _log_odds(chance) + self.shift)

    def interval(self, predicted_iou: Values) -> tuple[Values, Values]:
        half = self.reach * _spread(predicted_iou)
        return (predicted_iou - half).clip(0, 1), (predicted_iou + half).clip(0, 1)


def _platt(is_false: Values, chance: Values) -> tuple[float, float]:
    """Pulled towards no change, so that a handful of false rows cannot bend the line far."""
    from scipy.optimize import minimize

    log_odds = _log_odds(chance)

    def loss(line: Values) -> float:
        logits = line[0] * log_odds + line[1]
        pull = _PULL_TO_IDENTITY * ((line[0] - 1) ** 2 + line[1] ** 2)
        return np.sum(np.logaddexp(0, logits) - is_false * logits) + pull

    slope, shift = minimize(loss, [1, 0], bounds=[(0.01, None), (None, None)]).x
    return float(slope), float(shift)


def _reach(iou: Values, predicted_iou: Values) -> float:
    # crepes changes the warning filters on import, and warns when the rows are too few.
    with warnings.catch_warnings():
        from crepes import ConformalRegressor

        warnings.simplefilter("ignore", UserWarning)
        conformal = ConformalRegressor().fit(iou - predicted_iou, _spread(predicted_iou))
        whole_range = 1 / _LEAST_SPREAD
        unit = conformal.predict_int(np.zeros(1), np.ones(1), None, COVERAGE, y_max=whole_range)
    return float(unit[0, 1])


def _spread(predicted_iou: Values) -> Values:
    """A number in [0, 1] can stray furthest from a mean in the middle."""
    return np.sqrt(predicted_iou * (1 - predicted_iou)) + _LEAST_SPREAD


def _log_odds(chance: Values) -> Values:
    return logit(chance.astype(np.float64).clip(_SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
