"""Scores of a detector: matching to the true boxes, average precision, and counts of errors.

`detections` has `time`, `label`, `score` and a box; `truth` has `time`, `label`, `ignored` and a
box; row i of `frames` is time i. Where `detections` holds the result of `match_detections` as
`hit`, it is not matched again.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from vidoubt.arrays import XYXY, to_numpy
from vidoubt.boxes.geometry import box_iou
from vidoubt.errors import InputError
from vidoubt.scores.resampling import Estimate, Jackknife, Sampled, Vector, is_labelled, ratio

Rule = Literal["trapezoid", "voc"]
"""Trapezoids over the raw points from (0, 1), as in ACT, or Pascal VOC's all-point envelope."""

Matching = Literal["voc", "act"]
"""Which true box of its frame and class a detection may take, when its score's turn comes.

In Pascal VOC, only the one that it overlaps most. In ACT, the best that is still free.
"""

_CELLS = 2**18  # Of the curves that are worked on at once, so that they stay in the CPU's cache.


def detection_scores(
    detections: pd.DataFrame,
    truth: pd.DataFrame,
    frames: pd.DataFrame,
    *,
    classes: Sequence[str],
    threshold: float,
    rule: Rule,
    min_iou: float = 0.5,
) -> dict[str, Estimate]:
    """Estimate `map`, `ap_<class>` for each class with true boxes, and `tp`, `fp` and `fn`.

    The three counts are of the detections from `threshold` up. Their standard errors leave out
    the videos in which `frames["is_labelled"]`, if there is such a column, is never true.
    """
    predicted, targets = _counted(detections, truth, min_iou)
    jackknife = Jackknife.of(frames, is_labelled(frames))
    mean, aps = precision_estimates(predicted, targets, jackknife, rule)
    kept = predicted[predicted["score"] >= threshold]
    tp = jackknife.total(kept["time"], kept["hit"])
    fp, fn = (jackknife.total(rows["time"]) - tp for rows in (kept, targets))
    return {
        "map": mean,
        **{f"ap_{classes[label]}": ap for label, ap in aps.items()},
        **{name: jackknife.estimate(count) for name, count in (("tp", tp), ("fp", fp), ("fn", fn))},
    }


def mean_average_precision(
    detections: pd.DataFrame, truth: pd.DataFrame, rule: Rule, min_iou: float = 0.5
) -> float:
    """Compute the value of `map`, with no jackknife."""
    return mean_precision(*_counted(detections, truth, min_iou), rule)


def best_threshold(detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float = 0.5) -> float:
    """Find the score threshold with the highest F1; 0.5 if no detection is true."""
    predicted, targets = _counted(detections, truth, min_iou)
    if not predicted["hit"].any():
        return 0.5
    above = predicted.groupby("score")["hit"].agg(["sum", "size"]).iloc[::-1].cumsum()
    return float((2 * above["sum"] / (above["size"] + len(targets))).idxmax())


def match_detections(
    detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float = 0.5, matching: Matching = "voc"
) -> NDArray[np.float64]:
    """Mark each detection as true (1), false (0), or matching only an ignored box (NaN)."""
    return np.sign(matched_iou(detections, truth, min_iou, matching))


def matched_iou(
    detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float, matching: Matching = "voc"
) -> NDArray[np.float64]:
    """As `match_detections`, with a true row's IoU in place of the 1."""
    boxes, true_boxes = detections[XYXY].to_numpy(np.float64), truth[XYXY].to_numpy(np.float64)
    scores, ignored = detections["score"].to_numpy(np.float64), truth["ignored"].to_numpy(bool)
    hit = np.zeros(len(boxes))
    ours, theirs = (table.groupby(["time", "label"]).indices for table in (detections, truth))
    for key in ours.keys() & theirs.keys():
        rows, columns = ours[key], theirs[key]
        iou = box_iou(boxes[rows], true_boxes[columns])
        hit[rows[(iou[:, ignored[columns]] >= min_iou).any(axis=1)]] = np.nan
        iou[:, ignored[columns]] = -1
        best = iou.max(axis=1)
        # Equal scores are told apart by overlap and then by place, never by the order of rows.
        order = np.lexsort([*boxes[rows].T, -best, -scores[rows]])
        free = iou.copy()
        for at in order[best[order] >= min_iou]:
            target = (free if matching == "act" else iou)[at].argmax()
            if free[at, target] >= min_iou:
                hit[rows[at]], free[:, target] = iou[at, target], -1
    return hit


def mean_precision(predicted: pd.DataFrame, targets: pd.DataFrame, rule: Rule) -> float:
    """Average the AP of the classes with targets. `predicted` has `label`, `score` and `hit`."""
    aps = [
        average_precision(own["hit"], own["score"], len(positives), rule=rule)
        for _, own, positives in _by_class(predicted, targets)
    ]
    return float(np.mean(aps)) if aps else np.nan


def precision_estimates(
    predicted: pd.DataFrame, targets: pd.DataFrame, jackknife: Jackknife, rule: Rule
) -> tuple[Estimate, dict[int, Estimate]]:
    """Estimate `mean_precision` and each class's AP. Both tables also have `time`.

    A sample that lacks a class has the mean of the others, as a dataset without it would.
    """
    aps = {}
    for label, own, positives in _by_class(predicted, targets):
        is_hit, scores, times = (own[name].to_numpy() for name in ("hit", "score", "time"))
        area = summed_precision(is_hit, scores, jackknife.unit_of[times], jackknife.weights, rule)
        sampled = ratio(area, jackknife.total(positives["time"]))
        aps[label] = jackknife.estimate(sampled, times, positives["time"])
    table = pd.DataFrame({k: ap.sampled for k, ap in aps.items()}, range(len(jackknife.weights)))
    counted = predicted.loc[predicted["label"].isin(list(aps)), "time"]
    return jackknife.estimate(table.mean(axis=1).to_numpy(float), counted, targets["time"]), aps


def average_precision(
    hits: ArrayLike,
    scores: ArrayLike,
    positives: float,
    *,
    rule: Rule,
    weights: ArrayLike | None = None,
) -> float:
    """Compute the area under one class's precision-recall curve. NaN without positives.

    Args:
        hits: (N,) Whether each detection is true, in any order.
        scores: (N,) Detections of equal score make one point of the curve.
        positives: The number of true boxes, found or not.
        rule: How the curve is integrated.
        weights: (N,) A weight of 2 is a detection listed twice.

    Example:
        >>> average_precision([1, 0, 0, 1], [0.9, 0.8, 0.7, 0.6], positives=2, rule="voc")
        0.75
    """
    is_hit, score = to_numpy(hits).astype(bool), to_numpy(scores).astype(np.float64)
    weight = np.ones(len(score)) if weights is None else to_numpy(weights).astype(np.float64)
    area = summed_precision(is_hit, score, np.arange(len(score)), weight[None], rule)[0]
    return float(area / positives) if positives else np.nan


def summed_precision(
    is_hit: NDArray[np.bool_],
    scores: Vector,
    units: NDArray[np.integer],
    weights: Annotated[Sampled, "sample unit"],
    rule: Rule,
) -> Sampled:
    """Compute AP × positives in each sample, with each detection weighted as its unit is."""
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
        true_so_far = gained.cumsum(axis=0)
        precision = ratio(true_so_far, seen[1::2], undefined=1.0)
        if rule == "voc":
            height = np.maximum.accumulate(precision[::-1])[::-1]
        else:
            height = (ratio(true_so_far - gained, seen[:-1:2], undefined=1.0) + precision) / 2
        return (gained * height).sum(axis=0)

    batches = min(len(weights), 1 + len(weights) * len(levels) // _CELLS)
    return np.concatenate([area(batch) for batch in np.array_split(weights, batches)])


def _by_class(
    predicted: pd.DataFrame, targets: pd.DataFrame
) -> Iterator[tuple[int, pd.DataFrame, pd.DataFrame]]:
    for label, positives in targets.groupby("label"):
        yield label, predicted[predicted["label"] == label], positives


def _counted(
    detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Match the detections if need be, and drop from both tables what is ignored."""
    if "hit" not in detections:
        detections = detections.assign(hit=match_detections(detections, truth, min_iou))
    types = {"time": np.intp, "label": np.intp, "score": np.float64, "hit": bool}
    predicted = detections.loc[detections["hit"].notna(), list(types)].astype(types)
    return predicted, truth.loc[~truth["ignored"].to_numpy(bool), ["time", "label"]].astype(np.intp)
