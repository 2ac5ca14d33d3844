"""The area under a precision-recall curve, for boxes and tubes alike."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from vidoubt.errors import InputError
from vidoubt.scores.resampling import Jackknife, Sampled, Vector, ratio

Rule = Literal["trapezoid", "voc"]
"""Trapezoids over the raw points from (0, 1), as in ACT, or Pascal VOC's all-point envelope."""

_CELLS = 2**18  # Of the curves that are worked on at once, so that they stay in the CPU's cache.


def mean_precision(found: pd.DataFrame, wanted: pd.DataFrame, rule: Rule) -> float:
    """The mean AP of the classes with truth. Both have `label`, and `found` `score` and `hit`."""
    aps = [
        average_precision(own["hit"], own["score"], len(positives), rule=rule)
        for _, own, positives in _by_class(found, wanted)
    ]
    return float(np.mean(aps)) if aps else np.nan


def sampled_precisions(
    found: pd.DataFrame, wanted: pd.DataFrame, jackknife: Jackknife, rule: Rule
) -> tuple[Sampled, dict[int, Sampled]]:
    """`mean_precision` and each class's AP, in every sample. Both tables also have `time`.

    A sample that lacks a class has the mean of the others, as a data set without it would.
    """
    aps = {}
    for label, own, positives in _by_class(found, wanted):
        is_hit, scores, times = (own[name].to_numpy() for name in ("hit", "score", "time"))
        area = summed_precision(is_hit, scores, jackknife.unit_of[times], jackknife.weights, rule)
        aps[label] = ratio(area, jackknife.total(positives["time"]))
    return pd.DataFrame(aps, range(len(jackknife.weights))).mean(axis=1).to_numpy(float), aps


def average_precision(
    hits: ArrayLike,
    scores: ArrayLike,
    positives: float,
    *,
    rule: Rule,
    weights: ArrayLike | None = None,
) -> float:
    """NaN without positives. A weight of 2 is a detection listed twice.

    The order of detections is free: those of equal score make one point of the curve.
    """
    is_hit, score = np.asarray(hits, bool), np.asarray(scores, np.float64)
    weight = np.ones(len(score)) if weights is None else np.asarray(weights, np.float64)
    area = summed_precision(is_hit, score, np.arange(len(score)), weight[None], rule)[0]
    return float(area / positives) if positives else np.nan


def summed_precision(
    is_hit: NDArray[np.bool_],
    scores: Vector,
    units: NDArray[np.integer],
    weights: Annotated[Sampled, "sample unit"],
    rule: Rule,
) -> Sampled:
    """AP times the number of positives, with each detection weighted as its unit is."""
    if rule not in get_args(Rule):
        raise InputError(f"The AP rule must be one of {', '.join(get_args(Rule))}, not {rule!r}.")
    # Recall rises only at the scores of hits. So detections are counted once, by unit and by
    # step: step 2i + 1 is the i-th of those levels, and step 2i all that lies just above it.
    levels = np.unique(-scores[is_hit])
    steps = levels.searchsorted(-scores, "left") + levels.searchsorted(-scores, "right")

    def count(rows: NDArray[np.integer], units: NDArray[np.integer], height: int) -> csr_array:
        return csr_array((np.ones(len(rows)), (rows, units)), shape=(height, weights.shape[1]))

    detections = count(steps, units, 2 * len(levels) + 1)
    hits = count(steps[is_hit] // 2, units[is_hit], len(levels))

    def area(weights: Sampled) -> Sampled:
        gained, seen = hits @ weights.T, (detections @ weights.T).cumsum(axis=0)
        found = gained.cumsum(axis=0)
        precision = ratio(found, seen[1::2], undefined=1.0)
        if rule == "voc":
            height = np.maximum.accumulate(precision[::-1])[::-1]
        else:
            height = (ratio(found - gained, seen[:-1:2], undefined=1.0) + precision) / 2
        return (gained * height).sum(axis=0)

    batches = min(len(weights), 1 + len(weights) * len(levels) // _CELLS)
    return np.concatenate([area(batch) for batch in np.array_split(weights, batches)])


def _by_class(
    found: pd.DataFrame, wanted: pd.DataFrame
) -> Iterator[tuple[int, pd.DataFrame, pd.DataFrame]]:
    for label, positives in wanted.groupby("label"):
        yield label, found[found["label"] == label], positives
