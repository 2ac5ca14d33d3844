"""ACC, AUROC, σ and R² of a meta model's test predictions, with their deviations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Vector = NDArray[np.floating]

_RESAMPLES = 200


class Estimate(NamedTuple):
    value: float
    replicates: Vector
    """The score in each split or bootstrap sample; NaN where it is undefined."""

    @property
    def deviation(self) -> float:
        defined = self.replicates[np.isfinite(self.replicates)]
        return float(defined.std(ddof=1)) if len(defined) > 1 else np.nan

    def minus(self, other: "Estimate") -> "Estimate":
        """The paired difference, for two models that were tested on the same rows."""
        return Estimate(self.value - other.value, self.replicates - other.replicates)


def meta_scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    """Pooled and bootstrapped if the predictions have a `block` column, else means over splits."""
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
            "auroc": _auroc(rank, is_zero, weights),
            "sigma": float(np.sqrt(error)),
            "r2": float(1 - error / variance) if variance > 0 else np.nan,
        }

    if "block" in predictions:
        replicates = pd.DataFrame(map(score, _block_weights(predictions["block"].to_numpy())))
        values = score(np.ones(len(iou)))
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


def flatten(scores: dict[str, Estimate]) -> dict[str, float]:
    return {
        key: number
        for name, estimate in scores.items()
        for key, number in ((name, estimate.value), (f"{name}_std", estimate.deviation))
    }


def _block_weights(blocks: NDArray[np.integer]) -> Iterator[Vector]:
    """The seed is fixed, so that all models meet the same samples and differences are paired."""
    rng = np.random.default_rng(0)
    labels, block_of = np.unique(blocks, return_inverse=True)
    for _ in range(_RESAMPLES):
        yield rng.multinomial(len(labels), np.full(len(labels), 1 / len(labels)))[block_of] * 1.0


def _auroc(rank: NDArray[np.integer], is_positive: NDArray[np.bool_], weights: Vector) -> float:
    """Takes ranks, so that 200 bootstrap samples share one sort."""
    positives = np.bincount(rank, weights * is_positive)
    negatives = np.bincount(rank, weights * ~is_positive)
    pairs = positives.sum() * negatives.sum()
    return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else np.nan
