"""ACC, AUROC, σ and R² of a meta model's test predictions, with their deviations."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.scores.bootstrap import Estimate, Vector, block_weights


def meta_scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    iou, chance, predicted = (
        predictions[name].to_numpy(np.float64)
        for name in ("iou", "p_false_positive", "predicted_iou")
    )
    is_zero = iou == 0
    rank = np.unique(chance, return_inverse=True)[1]
    is_right, squared_error = (chance > 0.5) == is_zero, (iou - predicted) ** 2

    def score(weights: Vector) -> dict[str, float]:
        error = np.average(squared_error, weights=weights)
        variance = np.average((iou - np.average(iou, weights=weights)) ** 2, weights=weights)
        return {
            "acc": float(np.average(is_right, weights=weights)),
            "auroc": auroc(rank, is_zero, weights),
            "sigma": float(np.sqrt(error)),
            "r2": float(1 - error / variance) if variance > 0 else np.nan,
        }

    return estimates(predictions, score)


def estimates(
    predictions: pd.DataFrame, score: Callable[[Vector], dict[str, float]]
) -> dict[str, Estimate]:
    """Pooled and bootstrapped if the predictions have a `block` column, else means over splits.

    `score` takes a weight for each row.
    """
    if "block" in predictions:
        replicates = pd.DataFrame(map(score, block_weights(predictions["block"].to_numpy())))
        values = score(np.ones(len(predictions)))
    else:
        split = predictions["split"].to_numpy()
        replicates = pd.DataFrame(score((split == each) * 1.0) for each in np.unique(split))
        values = replicates.mean().to_dict()
    return {name: Estimate(value, replicates[name].to_numpy()) for name, value in values.items()}


def roc_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """The ROC curve of finding the segments with IoU = 0."""
    counts = pd.get_dummies(predictions["iou"] == 0).groupby(-predictions["p_false_positive"]).sum()
    rates = np.vstack([[0, 0], counts.cumsum() / counts.sum()])
    return pd.DataFrame(rates, columns=["false_alarm_rate", "detection_rate"])


def auroc(rank: NDArray[np.integer], is_positive: NDArray[np.bool_], weights: Vector) -> float:
    """Takes ranks, so that all bootstrap samples share one sort."""
    positives = np.bincount(rank, weights * is_positive)
    negatives = np.bincount(rank, weights * ~is_positive)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else np.nan
