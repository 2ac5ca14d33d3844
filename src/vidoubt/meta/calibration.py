"""Calibration of a meta model: Platt scaling, and conformal intervals for the IoU."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from vidoubt.meta.model import SMALLEST_PROBABILITY, Task, Values
from vidoubt.scores.meta import COVERAGE

_PULL_TO_IDENTITY = 5.0
_MAX_BANDS = 8
_MIN_BAND_ROWS = 100


class Calibration(NamedTuple):
    """Maps raw predictions to calibrated ones. The field names are those of a saved model."""

    slope: float
    shift: float
    """Platt's coefficients, from raw to calibrated log odds."""
    edges: list[float]
    """These cut the predicted IoU into bands."""
    reaches: list[float]
    """The conformal interval's half-width in each band."""

    @classmethod
    def fit(cls, iou: Values, probability: Values, predicted_iou: Values) -> Calibration:
        """Fit to raw predictions, each made by a model that had not trained on its row."""
        if not len(iou):
            return cls(1.0, 0.0, [], [1.0])
        return cls(*_platt(Task.CLASSIFY.target(iou), probability), *_bands(iou, predicted_iou))

    def probability(self, raw: Values) -> Values:
        """The calibrated probability of a false positive."""
        return expit(self.slope * _log_odds(raw) + self.shift).astype(np.float32)

    def interval(self, predicted_iou: Values) -> tuple[Values, Values]:
        """The lower and upper ends of each prediction's interval."""
        half_width = np.array(self.reaches, np.float32)[np.searchsorted(self.edges, predicted_iou)]
        return (predicted_iou - half_width).clip(0, 1), (predicted_iou + half_width).clip(0, 1)


def _platt(is_false: Values, probability: Values) -> tuple[float, float]:
    """Fit Platt's slope and shift, penalised towards no change in case false positives are few."""
    log_odds = _log_odds(probability)

    def loss(coefficients: Values) -> float:
        slope, shift = coefficients
        logits = slope * log_odds + shift
        pull = _PULL_TO_IDENTITY * ((slope - 1) ** 2 + shift**2)
        return np.sum(np.logaddexp(0, logits) - is_false * logits) + pull

    slope, shift = minimize(loss, [1, 0], bounds=[(0.01, None), (None, None)]).x
    return float(slope), float(shift)


def _bands(iou: Values, predicted_iou: Values) -> tuple[list[float], list[float]]:
    """Cut the predicted IoU into bands of equal count, and find each band's half-width.

    One width for all would be too wide for easy segments and too narrow for the rest.
    """
    count = np.clip(len(iou) // _MIN_BAND_ROWS, 1, _MAX_BANDS)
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


def _log_odds(probability: Values) -> Values:
    return logit(
        probability.astype(np.float64).clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    )
