"""Whether a meta model's probabilities and intervals can be taken at their word."""

import numpy as np
import pandas as pd

from vidoubt.scores.bootstrap import Estimate, Vector
from vidoubt.scores.meta import estimates

COVERAGE = 0.9
"""The share of true IoUs that the intervals are meant to hold."""

_BINS = 10


def is_calibrated(predictions: pd.DataFrame) -> bool:
    """Jobs stored by vidoubt 0.2 are not."""
    return "p_calibrated" in predictions


def calibration_scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    is_zero = (predictions["iou"] == 0).to_numpy()
    chance, raw = (predictions[name].to_numpy() for name in ("p_calibrated", "p_false_positive"))
    is_held, width = (values.to_numpy() for values in _intervals(predictions))
    rank = np.unique(chance, return_inverse=True)[1]

    def score(weights: Vector) -> dict[str, float]:
        def calibration_error(chance: Vector) -> float:
            excess = np.bincount(_bin(chance), weights * (chance - is_zero))
            return float(np.abs(excess).sum() / weights.sum())

        kept, false = np.bincount(rank, weights), np.bincount(rank, weights * is_zero)
        risk = false.cumsum() / kept.cumsum().clip(min=1)
        return {
            "ece": calibration_error(chance),
            "ece_raw": calibration_error(raw),
            "brier": float(np.average((chance - is_zero) ** 2, weights=weights)),
            "aurc": float(np.average(risk, weights=kept)),
            "interval_coverage": float(np.average(is_held, weights=weights)),
            "interval_width": float(np.average(width, weights=weights)),
        }

    return estimates(predictions, score)


def reliability_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """In each tenth of the calibrated probability: its mean, and the share that is false."""
    chance = predictions["p_calibrated"]
    rows = pd.DataFrame({"probability": chance, "share_false": predictions["iou"] == 0})
    return _binned_means(rows, chance)


def risk_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """Keeping the segments up to each probability: the share kept, and of those the share false."""
    counts = (predictions["iou"] == 0).groupby(predictions["p_calibrated"]).agg(["size", "sum"])
    kept, false = counts.cumsum().to_numpy().T
    return pd.DataFrame({"share_kept": kept / kept[-1], "share_false": false / kept})


def interval_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """In each tenth of the predicted IoU: its mean, and the intervals' coverage and width."""
    is_held, width = _intervals(predictions)
    predicted = predictions["predicted_iou"]
    rows = pd.DataFrame({"predicted_iou": predicted, "coverage": is_held, "width": width})
    return _binned_means(rows, predicted)


def _intervals(predictions: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    low, high = predictions["iou_low"], predictions["iou_high"]
    return predictions["iou"].between(low, high), high - low


def _binned_means(rows: pd.DataFrame, share: pd.Series) -> pd.DataFrame:
    bins = rows.groupby(_bin(share.to_numpy()))
    return bins.mean().assign(segments=bins.size()).reset_index(drop=True)


def _bin(share: Vector) -> np.ndarray:
    return (share * _BINS).astype(np.intp).clip(0, _BINS - 1)
