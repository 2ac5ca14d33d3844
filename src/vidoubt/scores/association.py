"""How CLEAR, IDF1 and HOTA each pair tracks with objects over a whole sequence.

Each gives its counts by instant, so that a jackknife can reweight frames and keep the pairs.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from vidoubt.scores.overlaps import EPS, Instant, Pairs, assign, lifetimes
from vidoubt.scores.resampling import Vector, ratio

Counts = Annotated[NDArray[np.float64], "instant ..."]

ALPHAS = np.arange(0.05, 0.99, 0.05) - EPS
"""HOTA's IoU thresholds."""

_CONTINUITY = 1000  # Outweighs any gain in overlap.


def clear_counts(sequence: list[Instant], min_iou: float) -> dict[str, Counts]:
    """Matches and switches, by TrackEval's rules.

    An object keeps its track of the previous frame while they overlap; frames that lack objects or
    tracks are passed over. A switch is a match with another track than its last, however long ago.
    """
    last_track, previous_track = np.full((2, len(lifetimes(sequence)[0])), -1)
    matches, switches = np.zeros((2, len(sequence)))
    for at, now in enumerate(sequence):
        if not (len(now.objects) and len(now.tracks)):
            continue
        continues = previous_track[now.objects, None] == now.tracks
        rows, columns = assign(now.iou, min_iou, _CONTINUITY * continues)
        objects, tracks = now.objects[rows], now.tracks[columns]
        matches[at] = len(objects)
        switches[at] = ((last_track[objects] >= 0) & (last_track[objects] != tracks)).sum()
        previous_track[:] = -1
        last_track[objects] = previous_track[objects] = tracks
    return {"matches": matches, "switches": switches}


def identity_counts(sequence: list[Instant], min_iou: float) -> dict[str, Counts]:
    """An object has one track for life, chosen so that the most boxes overlap."""
    pairs, are_close = Pairs(sequence), [now.overlaps >= min_iou for now in sequence]
    is_chosen = _heaviest_matching(pairs, pairs.total(are_close))
    hits = (is_chosen[pair] & is_close for pair, is_close in zip(pairs.at, are_close, strict=True))
    return {"identified": np.array([each.sum() for each in hits], np.float64)}


def hota_counts(sequence: list[Instant]) -> dict[str, Counts]:
    """True positives and the sum of their association scores, a column for each of `ALPHAS`."""
    pairs, (of_object, of_track) = Pairs(sequence), lifetimes(sequence)
    boxes = of_object[pairs.objects] + of_track[pairs.tracks]
    together = pairs.total(list(map(_shares, sequence)))
    alignment = ratio(together, boxes - together, undefined=0.0)

    matched = []
    for at, (now, pair) in enumerate(zip(sequence, pairs.at, strict=True)):
        worth = now.matrix(alignment[pair] * now.overlaps)
        is_assigned = np.zeros(worth.shape, bool)
        is_assigned[linear_sum_assignment(worth, maximize=True)] = True
        kept = is_assigned[now.meetings]
        matched.append((np.full(kept.sum(), at), pair[kept], now.overlaps[kept]))
    instant, pair, iou = map(np.concatenate, zip(*matched, strict=True))

    found, associated = np.zeros((2, len(sequence), len(ALPHAS)))
    for column, alpha in enumerate(ALPHAS):
        when, which = instant[iou >= alpha], pair[iou >= alpha]
        shared = np.bincount(which)[which]
        np.add.at(found[:, column], when, 1)
        np.add.at(associated[:, column], when, shared / (boxes[which] - shared))
    return {"found": found, "associated": associated}


def _shares(now: Instant) -> Vector:
    """Each meeting's overlap, as a share of all that its two boxes have."""
    iou, (rows, columns) = now.iou, now.meetings
    rivalry = iou.sum(axis=0)[columns] + iou.sum(axis=1)[rows] - now.overlaps
    return ratio(now.overlaps, rivalry, undefined=0.0)


def _heaviest_matching(pairs: Pairs, weights: Vector) -> NDArray[np.bool_]:
    """Which pairs, with no object or track in two of them, have the most weight."""
    if not len(weights):
        return np.zeros(0, bool)
    # The solver must match every object, so each gets a spare track. It takes 0 for no edge.
    edges = csr_array((weights + 1, (pairs.objects, pairs.tracks)))
    with_spares = hstack([edges, eye_array(edges.shape[0])], format="csr")
    _, track_of = min_weight_full_bipartite_matching(with_spares, maximize=True)
    return track_of[pairs.objects] == pairs.tracks
