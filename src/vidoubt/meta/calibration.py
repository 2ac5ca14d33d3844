"""Turns a meta model's raw answers into probabilities and intervals that hold on new rows."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from vidoubt.meta.model import SMALLEST_PROBABILITY, Task, Values
from vidoubt.scores.meta import COVERAGE

_PULL_TO_IDENTITY = 5.0
_MOST_BANDS = 8
_FEWEST_IN_A_BAND = 100


class Calibration(NamedTuple):
    slope: float
    shift: float
    """Platt's line, from raw to calibrated log odds."""
    edges: list[float]
    """These cut the predicted IoU into bands."""
    reaches: list[float]
    """The conformal interval's half-width in each band."""

    @classmethod
    def fit(cls, iou: Values, chance: Values, predicted_iou: Values) -> Calibration:
        """From raw answers, each given by a model that had not trained on its row."""
        if not len(iou):
            return cls(1.0, 0.0, [], [1.0])
        return cls(*_platt(Task.CLASSIFY.target(iou), chance), *_bands(iou, predicted_iou))

    def probability(self, chance: Values) -> Values:
        return expit(self.slope * _log_odds(chance) + self.shift).astype(np.float32)

    def interval(self, predicted_iou: Values) -> tuple[Values, Values]:
        reach = np.array(self.reaches, np.float32)[np.searchsorted(self.edges, predicted_iou)]
        return (predicted_iou - reach).clip(0, 1), (predicted_iou + reach).clip(0, 1)


def _platt(is_false: Values, chance: Values) -> tuple[float, float]:
    """Pulled towards no change, so that a handful of false rows cannot bend the line far."""
    log_odds = _log_odds(chance)

    def loss(line: Values) -> float:
        logits = line[0] * log_odds + line[1]
        pull = _PULL_TO_IDENTITY * ((line[0] - 1) ** 2 + line[1] ** 2)
        return np.sum(np.logaddexp(0, logits) - is_false * logits) + pull

    slope, shift = minimize(loss, [1, 0], bounds=[(0.01, None), (None, None)]).x
    return float(slope), float(shift)


def _bands(iou: Values, predicted_iou: Values) -> tuple[list[float], list[float]]:
    """One width for all would be too wide for sure segments and too narrow for the rest."""
    count = np.clip(len(iou) // _FEWEST_IN_A_BAND, 1, _MOST_BANDS)
    edges = np.unique(np.quantile(predicted_iou, np.arange(1, count) / count, method="lower"))
    edges = edges[edges < predicted_iou.max()]
    band, bands = np.searchsorted(edges, predicted_iou), np.arange(len(edges) + 1)
    # crepes changes the warning filters on import, and warns of a band with too few rows.
    with warnings.catch_warnings():
        from crepes import ConformalRegressor

        warnings.simplefilter("ignore", UserWarning)
        conformal = ConformalRegressor().fit(iou - predicted_iou, bins=band)
        around_zero = conformal.predict_int(0.0 * bands, bins=bands, confidence=COVERAGE, y_max=1)
    return edges.tolist(), around_zero[:, 1].tolist()


def _log_odds(chance: Values) -> Values:
    return logit(chance.astype(np.float64).clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
