"""Scores and curves of a meta model's predictions, and of their calibration.

`predictions` has a row for each segment, with `iou`, `p_false_positive` and `predicted_iou`, and
either `unit` or `split`. Calibrated ones also have `p_calibrated`, `iou_low` and `iou_high`.
"""

from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.scores.resampling import Estimate, RowSamples, Vector, ratio

COVERAGE = 0.9
"""The share of true IoUs that the intervals are meant to hold."""

_BINS = 10
_ROUNDING = 1e-12


def meta_scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    """Compute `acc` and `auroc` for finding IoU = 0, and `sigma` (RMSE) and `r2` for the IoU.

    Example:
        >>> rows = {"iou": [0, 0.5, 1], "predicted_iou": [0.1, 0.6, 0.9], "unit": 0}
        >>> scores = meta_scores(pd.DataFrame(rows).assign(p_false_positive=[0.4, 0.2, 0.1]))
        >>> {name: round(score.value, 2) for name, score in scores.items()}
        {'acc': 0.67, 'auroc': 1.0, 'sigma': 0.1, 'r2': 0.94}
    """
    iou, p_false, predicted = (
        predictions[name].to_numpy(np.float64)
        for name in ("iou", "p_false_positive", "predicted_iou")
    )
    samples, is_false = RowSamples(predictions), iou == 0
    error = samples.mean((iou - predicted) ** 2)
    variance = samples.mean(iou**2) - samples.mean(iou) ** 2
    return samples.estimates(
        {
            "acc": samples.mean((p_false > 0.5) == is_false),
            "auroc": auroc(p_false, is_false, samples.group, samples.weights),
            "sigma": np.sqrt(error),
            "r2": 1 - ratio(error, variance * (variance > _ROUNDING)),
        }
    )


def auroc(
    scores: Vector,
    is_positive: NDArray[np.bool_],
    groups: NDArray[np.integer],
    weights: Annotated[NDArray[np.floating], "sample group"],
) -> Vector:
    """Compute the AUROC in each sample, with each row weighted as its group is."""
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
        return _dot(own, passed[below] + passed[not_above]) / (2 * pairs) if pairs else np.nan

    return np.array([area(weight) for weight in weights])


def is_calibrated(predictions: pd.DataFrame) -> bool:
    """Tell whether the calibrated columns exist. Jobs stored by vidoubt 0.2 lack them."""
    return "p_calibrated" in predictions


def calibration_scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    """Score the calibrated probabilities and the prediction intervals.

    Gives the expected calibration error after and before calibration (`ece`, `ece_raw`), `brier`,
    the area under the risk-coverage curve (`aurc`), `interval_coverage` and `interval_width`.
    """
    is_false = (predictions["iou"] == 0).to_numpy()
    p_false, raw = (predictions[name].to_numpy() for name in ("p_calibrated", "p_false_positive"))
    is_covered, width = (values.to_numpy() for values in _intervals(predictions))
    samples = RowSamples(predictions)

    def calibration_error(p_false: Vector) -> Vector:
        bins, excess = _bin(p_false), p_false - is_false
        return np.abs([samples.mean(excess * (bins == each)) for each in range(_BINS)]).sum(axis=0)

    return samples.estimates(
        {
            "ece": calibration_error(p_false),
            "ece_raw": calibration_error(raw),
            "brier": samples.mean((p_false - is_false) ** 2),
            "aurc": _mean_risk(p_false, is_false, samples),
            "interval_coverage": samples.mean(is_covered),
            "interval_width": samples.mean(width),
        }
    )


def roc_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """Compute the ROC curve of finding the segments with IoU = 0."""
    counts = pd.get_dummies(predictions["iou"] == 0).groupby(-predictions["p_false_positive"]).sum()
    rates = np.vstack([[0, 0], counts.cumsum() / counts.sum()])
    return pd.DataFrame(rates, columns=["false_alarm_rate", "detection_rate"])


def reliability_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """Compute the reliability diagram: each bin's mean probability and share of false segments."""
    p_false = predictions["p_calibrated"]
    rows = pd.DataFrame({"probability": p_false, "share_false": predictions["iou"] == 0})
    return _binned_means(rows, p_false)


def risk_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """Compute the risk-coverage curve: the share kept at each threshold, and its share false."""
    counts = (predictions["iou"] == 0).groupby(predictions["p_calibrated"]).agg(["size", "sum"])
    kept, false = counts.cumsum().to_numpy().T
    return pd.DataFrame({"share_kept": kept / kept[-1], "share_false": false / kept})


def interval_points(predictions: pd.DataFrame) -> pd.DataFrame:
    """Bin the predicted IoU, and compute the intervals' coverage and width in each bin."""
    is_covered, width = _intervals(predictions)
    predicted = predictions["predicted_iou"]
    rows = pd.DataFrame({"predicted_iou": predicted, "coverage": is_covered, "width": width})
    return _binned_means(rows, predicted)


def _mean_risk(p_false: Vector, is_false: np.ndarray, samples: RowSamples) -> Vector:
    """Compute the AURC: the mean share of false rows among those with no higher probability."""
    order = np.argsort(p_false)
    p_false, groups, is_false = p_false[order], samples.group[order], is_false[order]
    last_alike = p_false.searchsorted(p_false, "right") - 1
    of_false, false_so_far = groups[is_false], is_false.cumsum()[last_alike]
    false = np.zeros(len(of_false) + 1)

    def area(weight: Vector) -> float:
        own = weight[groups]
        kept = own.cumsum()
        np.cumsum(weight[of_false], out=false[1:])
        return _dot(own, false[false_so_far] / kept[last_alike].clip(min=1)) / kept[-1]

    return np.array([area(weight) for weight in samples.weights])


def _dot(one: Vector, other: Vector) -> float:
    """Not `@`, whose BLAS threads stall on a busy machine and change the order of the sum."""
    return np.einsum("i,i", one, other)


def _intervals(predictions: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    low, high = predictions["iou_low"], predictions["iou_high"]
    return predictions["iou"].between(low, high), high - low


def _binned_means(rows: pd.DataFrame, share: pd.Series) -> pd.DataFrame:
    bins = rows.groupby(_bin(share.to_numpy()))
    return bins.mean().assign(segments=bins.size()).reset_index(drop=True)


def _bin(share: Vector) -> np.ndarray:
    return (share * _BINS).astype(np.intp).clip(0, _BINS - 1)
