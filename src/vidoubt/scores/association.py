"""How CLEAR, IDF1 and HOTA each pair tracks with objects over a whole sequence.

Each gives its counts by instant, so that a bootstrap can reweight frames and keep the pairs.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from vidoubt.scores.bootstrap import ratio
from vidoubt.scores.overlaps import Instant, assign, lifetimes

Counts = Annotated[NDArray[np.float64], "instant ..."]

# TrackEval's thresholds, with its allowance for rounding.
ALPHAS = np.arange(0.05, 0.99, 0.05) - np.finfo(float).eps


def clear_counts(sequence: list[Instant], min_iou: float) -> dict[str, Counts]:
    """As in py-motmetrics, an object keeps its last track while they overlap, even after a gap."""
    last_track = np.full(len(lifetimes(sequence)[0]), -1)
    matches, switches = np.zeros((2, len(sequence)))
    for at, now in enumerate(sequence):
        free, last = now.iou >= min_iou, last_track[now.objects]
        for row, column in np.argwhere(free & (last[:, None] == now.tracks)):
            if free[row, column]:  # Two objects may have last had the same track.
                free[row], free[:, column] = False, False
                matches[at] += 1
        rows, columns = assign(now.iou, free)
        matches[at] += len(rows)
        switches[at] = (last[rows] >= 0).sum()
        last_track[now.objects[rows]] = now.tracks[columns]
    return {"matches": matches, "switches": switches}


def identity_counts(sequence: list[Instant], min_iou: float) -> dict[str, Counts]:
    """An object has one track for life, chosen so that the most boxes overlap."""
    together = np.zeros([len(each) for each in lifetimes(sequence)])
    for now in sequence:
        together[now.objects[:, None], now.tracks] += now.iou >= min_iou
    is_pair = np.zeros(together.shape, bool)
    is_pair[linear_sum_assignment(together, maximize=True)] = True
    hits = (is_pair[now.objects[:, None], now.tracks] & (now.iou >= min_iou) for now in sequence)
    return {"identified": np.array([each.any(axis=1).sum() for each in hits], np.float64)}


def hota_counts(sequence: list[Instant]) -> dict[str, Counts]:
    """True positives and the sum of their association scores, a column for each of `ALPHAS`."""
    boxes = np.add.outer(*lifetimes(sequence))
    together = np.zeros(boxes.shape)
    for now in sequence:
        rivalry = now.iou.sum(axis=0) + now.iou.sum(axis=1, keepdims=True) - now.iou
        together[now.objects[:, None], now.tracks] += ratio(now.iou, rivalry, undefined=0.0)
    alignment = ratio(together, boxes - together, undefined=0.0)

    matched = []
    for at, now in enumerate(sequence):
        worth = alignment[now.objects[:, None], now.tracks] * now.iou
        rows, columns = linear_sum_assignment(worth, maximize=True)
        pairs = now.objects[rows] * boxes.shape[1] + now.tracks[columns]
        matched.append((np.full(len(rows), at), pairs, now.iou[rows, columns]))
    instant, pair, iou = map(np.concatenate, zip(*matched, strict=True))

    found, associated = np.zeros((2, len(sequence), len(ALPHAS)))
    for column, alpha in enumerate(ALPHAS):
        when, which = instant[iou >= alpha], pair[iou >= alpha]
        shared = np.bincount(which)[which]
        np.add.at(found[:, column], when, 1)
        np.add.at(associated[:, column], when, shared / (boxes.flat[which] - shared))
    return {"found": found, "associated": associated}
