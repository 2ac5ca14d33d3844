"""Scores of a detector's boxes.

`detections` has `time`, `label`, `score` and a box; `truth` has `time`, `label`, `ignored` and a
box; row i of `frames` is time i. Where `detections` holds the result of `match_detections` as
`hit`, it is not matched again.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import XYXY
from vidoubt.boxes.geometry import box_iou
from vidoubt.scores.precision import Rule, mean_precision, sampled_precisions
from vidoubt.scores.resampling import Estimate, Jackknife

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
