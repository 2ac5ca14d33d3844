"""ACC, AUROC, σ and R² of a meta model's test predictions, with their deviations."""

from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.scores.resampling import Estimate, RowSamples, Vector, ratio

_ROUNDING = 1e-12


def meta_scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    iou, chance, predicted = (
        predictions[name].to_numpy(np.float64)
        for name in ("iou", "p_false_positive", "predicted_iou")
    )
    samples, is_zero = RowSamples(predictions), iou == 0
    error = samples.mean((iou - predicted) ** 2)
    variance = samples.mean(iou**2) - samples.mean(iou) ** 2
    return samples.estimates(
        {
            "acc": samples.mean((chance > 0.5) == is_zero),
            "auroc": auroc(chance, is_zero, samples.group, samples.weights),
            "sigma": np.sqrt(error),
            "r2": 1 - ratio(error, variance * (variance > _ROUNDING)),
        }
    )


def roc_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """The ROC curve of finding the segments with IoU = 0."""
    counts = pd.get_dummies(predictions["iou"] == 0).groupby(-predictions["p_false_positive"]).sum()
    rates = np.vstack([[0, 0], counts.cumsum() / counts.sum()])
    return pd.DataFrame(rates, columns=["false_alarm_rate", "detection_rate"])


def auroc(
    scores: Vector,
    is_positive: NDArray[np.bool_],
    groups: NDArray[np.integer],
    weights: Annotated[NDArray[np.floating], "sample group"],
) -> Vector:
    """In each sample, with a row weighted as its group is. All samples share one sort."""
    order = np.argsort(scores)
    positives, negatives = order[is_positive[order]], order[~is_positive[order]]
    below = scores[negatives].searchsorted(scores[positives], "left")
    not_above = scores[negatives].searchsorted(scores[positives], "right")
    of_positive, of_negative = groups[positives], groups[negatives]
    passed = np.zeros(len(negatives) + 1)

    def area(weight: Vector) -> float:
        np.cumsum(weight[of_negative], out=passed[1:])
        own = weight[of_positive]
        pairs = own.sum() * passed[-1]
        return own @ (passed[below] + passed[not_above]) / (2 * pairs) if pairs else np.nan

    return np.array([area(weight) for weight in weights])
