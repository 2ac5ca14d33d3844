"""Scores of a detector's boxes.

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

from vidoubt.arrays import XYXY
from vidoubt.boxes.geometry import box_iou
from vidoubt.errors import InputError
from vidoubt.scores.resampling import Estimate, Jackknife, Sampled, Vector, ratio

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


Matching = Literal["voc", "act"]
"""Which true box of its frame and class a detection may take, when its score's turn comes.

In Pascal VOC, only the one that it overlaps most. In ACT, the best that is still free.
"""


def match_detections(
    detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float = 0.5, matching: Matching = "voc"
) -> NDArray[np.float64]:
    """For each row: 1 if true, 0 if false, NaN if it matches only an ignored box."""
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
        rows, targets = ours[key], theirs[key]
        iou = box_iou(boxes[rows], true_boxes[targets])
        hit[rows[(iou[:, ignored[targets]] >= min_iou).any(axis=1)]] = np.nan
        iou[:, ignored[targets]] = -1
        best = iou.max(axis=1)
        # Equal scores are told apart by overlap and then by place, never by the order of rows.
        order = np.lexsort([*boxes[rows].T, -best, -scores[rows]])
        free = iou.copy()
        for at in order[best[order] >= min_iou]:
            target = (free if matching == "act" else iou)[at].argmax()
            if free[at, target] >= min_iou:
                hit[rows[at]], free[:, target] = iou[at, target], -1
    return hit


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
    """`map`, `ap_<class>` for each class with truth, and `tp`, `fp`, `fn` from `threshold` up."""
    found, wanted = _counted(detections, truth, min_iou)
    jackknife = Jackknife.of(frames)
    mean, aps = sampled_precisions(found, wanted, jackknife, rule)
    kept = found[found["score"] >= threshold]
    tp = jackknife.total(kept["time"], kept["hit"])
    sampled = {
        "map": mean,
        **{f"ap_{classes[label]}": ap for label, ap in aps.items()},
        "tp": tp,
        "fp": jackknife.total(kept["time"]) - tp,
        "fn": jackknife.total(wanted["time"]) - tp,
    }
    return {name: Estimate.of(each) for name, each in sampled.items()}


def mean_average_precision(
    detections: pd.DataFrame, truth: pd.DataFrame, rule: Rule, min_iou: float = 0.5
) -> float:
    """The value of `map`, with no jackknife."""
    return mean_precision(*_counted(detections, truth, min_iou), rule)


def best_threshold(detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float = 0.5) -> float:
    """The score from which detections give the highest F1; 0.5 if none of them is true."""
    found, wanted = _counted(detections, truth, min_iou)
    if not found["hit"].any():
        return 0.5
    above = found.groupby("score")["hit"].agg(["sum", "size"]).iloc[::-1].cumsum()
    return float((2 * above["sum"] / (above["size"] + len(wanted))).idxmax())


def _counted(
    detections: pd.DataFrame, truth: pd.DataFrame, min_iou: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables without what is ignored."""
    if "hit" not in detections:
        detections = detections.assign(hit=match_detections(detections, truth, min_iou))
    types = {"time": np.intp, "label": np.intp, "score": np.float64, "hit": bool}
    found = detections.loc[detections["hit"].notna(), list(types)].astype(types)
    return found, truth.loc[~truth["ignored"].to_numpy(bool), ["time", "label"]].astype(np.intp)
