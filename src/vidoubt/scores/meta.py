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
    samples = RowSamples(predictions)

    def calibration_error(chance: Vector) -> Vector:
        bins, excess = _bin(chance), chance - is_zero
        return np.abs([samples.mean(excess * (bins == each)) for each in range(_BINS)]).sum(axis=0)

    return samples.estimates(
        {
            "ece": calibration_error(chance),
            "ece_raw": calibration_error(raw),
            "brier": samples.mean((chance - is_zero) ** 2),
            "aurc": _mean_risk(chance, is_zero, samples),
            "interval_coverage": samples.mean(is_held),
            "interval_width": samples.mean(width),
        }
    )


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


def _mean_risk(chance: Vector, is_zero: np.ndarray, samples: RowSamples) -> Vector:
    """The mean over the rows of the share that is false among those at least as safe."""
    order = np.argsort(chance)
    chance, groups, is_zero = chance[order], samples.group[order], is_zero[order]
    last_alike = chance.searchsorted(chance, "right") - 1
    of_false, false_so_far = groups[is_zero], is_zero.cumsum()[last_alike]
    false = np.zeros(len(of_false) + 1)

    def area(weight: Vector) -> float:
        own = weight[groups]
        kept = own.cumsum()
        np.cumsum(weight[of_false], out=false[1:])
        return own @ (false[false_so_far] / kept[last_alike].clip(min=1)) / kept[-1]

    return np.array([area(weight) for weight in samples.weights])


def _intervals(predictions: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    low, high = predictions["iou_low"], predictions["iou_high"]
    return predictions["iou"].between(low, high), high - low


def _binned_means(rows: pd.DataFrame, share: pd.Series) -> pd.DataFrame:
    bins = rows.groupby(_bin(share.to_numpy()))
    return bins.mean().assign(segments=bins.size()).reset_index(drop=True)


def _bin(share: Vector) -> np.ndarray:
    return (share * _BINS).astype(np.intp).clip(0, _BINS - 1)
