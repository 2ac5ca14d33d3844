"""MOTA, IDF1 and HOTA of a box tracker, equal to TrackEval's.

TrackEval gives only totals. The jackknife needs the counts of each frame, which are made here.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array, eye_array, hstack
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from vidoubt.arrays import XYXY
from vidoubt.boxes.geometry import box_iou
from vidoubt.scores.resampling import Estimate, Jackknife, Sampled, Vector, is_labelled, ratio

Indices = NDArray[np.intp]
Overlaps = Annotated[NDArray[np.float64], "object track"]

EPS = np.finfo(float).eps
"""TrackEval's allowance for rounding."""

_DISTRACTOR_IOU = 0.5  # The benchmark's, whatever IoU the scores ask for.

Counts = Annotated[NDArray[np.float64], "frame ..."]

ALPHAS = np.arange(0.05, 0.99, 0.05) - EPS
"""HOTA's IoU thresholds."""

_CONTINUITY = 1000  # Outweighs any gain in overlap.

log = logging.getLogger(__name__)


def tracking_scores(
    tracks: pd.DataFrame, truth: pd.DataFrame, frames: pd.DataFrame, min_iou: float = 0.5
) -> dict[str, Estimate]:
    """Estimate `mota`, `idf1`, `hota`, `switches`, `track_fp` and `track_fn` over all classes.

    Videos whose true boxes have no identities are left out, and if none remains, every score is
    NaN. Replicates keep the whole sequences' assignments.

    Args:
        tracks: A row for each tracked box, with `time`, `track`, `label` and x1, y1, x2, y2.
        truth: The same for the true boxes, and `ignored`.
        frames: Row i is time i, with its `video`, its `run` (a number for each stretch of frames
            without a gap), and perhaps `unit` and `is_labelled`.
        min_iou: The overlap of a match, for all but HOTA.

    Example:
        >>> box = {"x1": 0, "y1": 0, "x2": 10, "y2": 10}
        >>> truth = pd.DataFrame({"time": range(4), "track": 1, "label": 0, **box})
        >>> frames = pd.DataFrame({"video": "a", "run": 0}, index=range(4))
        >>> tracks = truth.assign(track=[7, 7, 8, 8])
        >>> scores = tracking_scores(tracks, truth.assign(ignored=False), frames)
        >>> scores["mota"].value, scores["idf1"].value, scores["switches"].value
        (0.75, 0.5, 1.0)
    """
    is_anonymous = lacks_identities(truth, frames)
    tracks, truth = (
        rows[~is_anonymous[rows["time"].to_numpy(np.intp)]] for rows in (tracks, truth)
    )
    jackknife = Jackknife.of(frames, is_labelled(frames) & ~is_anonymous)
    with_boxes: list[int] = []
    total: dict[str, Sampled] = defaultdict(lambda: np.zeros((len(jackknife.weights), 1)))
    for sequence in sequences(tracks, truth, frames, min_iou):
        counts = {
            "true": np.array([len(now.objects) for now in sequence]),
            "ours": np.array([len(now.tracks) for now in sequence]),
            **clear_counts(sequence, min_iou),
            **identity_counts(sequence, min_iou),
            **hota_counts(sequence),
        }
        times = [now.time for now in sequence]
        with_boxes += times
        for name, count in counts.items():
            total[name] = total[name] + jackknife.total(times, count.reshape(len(times), -1))

    fp, fn = total["ours"] - total["matches"], total["true"] - total["matches"]
    boxes = total["true"] + total["ours"]
    rates = {
        "mota": 1 - ratio(fp + fn + total["switches"], total["true"]),
        "idf1": ratio(2 * total["identified"], boxes),
        # In DetA × AssA the true positives cancel. There is a column for each IoU threshold.
        "hota": np.sqrt(ratio(total["associated"], boxes - total["found"])),
    }
    errors = {"switches": total["switches"], "track_fp": fp, "track_fn": fn}
    scale = np.nan if is_anonymous.any() and truth["ignored"].all() else 1
    return {
        **{key: jackknife.estimate(scale * x.mean(axis=1), with_boxes) for key, x in rates.items()},
        **{key: jackknife.estimate(scale * x.mean(axis=1)) for key, x in errors.items()},
    }


def lacks_identities(truth: pd.DataFrame, frames: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the frames of videos whose true boxes have no usable track ids, and warn of them."""
    true = truth[~truth["ignored"].to_numpy(bool)]
    videos = frames["video"].to_numpy()[true["time"].to_numpy(np.intp)]
    faults = {name: fault for name, boxes in true.groupby(videos) if (fault := _id_fault(boxes))}
    if faults:
        name, fault = next(iter(faults.items()))
        others = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        log.warning("No tracks are scored in %s%s: in its labels, %s.", name, others, fault)
    return frames["video"].isin(list(faults)).to_numpy()


def _id_fault(boxes: pd.DataFrame) -> str | None:
    """Say why one video's ids cannot be track ids, or return None."""
    if (boxes["track"] < 0).any():
        return f"a box has the id {boxes['track'].min()}"
    if (is_twin := boxes.duplicated(["time", "label", "track"])).any():
        return f"two boxes of a frame have the id {boxes['track'][is_twin].iloc[0]}"
    if boxes["time"].nunique() > 1 and not boxes.duplicated(["label", "track"]).any():
        return "every box has an id of its own"
    return None


class Frame(NamedTuple):
    """One class in one frame. Ids count from 0 within the sequence."""

    time: int
    objects: Indices
    tracks: Indices
    touching: tuple[Indices, ...]
    """The object and track indices of the pairs that overlap. In a crowd, most do not."""
    overlaps: Vector

    @property
    def iou(self) -> Overlaps:
        return self.matrix(self.overlaps)

    def matrix(self, values: NDArray) -> Annotated[NDArray, "object track"]:
        """Make a dense matrix from a value for each touching pair, with 0 elsewhere."""
        matrix = np.zeros((len(self.objects), len(self.tracks)), values.dtype)
        matrix[self.touching] = values
        return matrix


class Pairs:
    """The objects and tracks that ever overlap in a sequence. In a long one, most never do."""

    def __init__(self, sequence: list[Frame]) -> None:
        objects = np.concatenate([now.objects[now.touching[0]] for now in sequence])
        tracks = np.concatenate([now.tracks[now.touching[1]] for now in sequence])
        width = tracks.max(initial=0) + 1
        codes, self._of_touching = np.unique(objects * width + tracks, return_inverse=True)
        self.objects, self.tracks = np.divmod(codes, width)
        ends = np.cumsum([len(now.overlaps) for now in sequence])
        self.at = np.split(self._of_touching, ends[:-1])
        """For each frame, the indices of the pairs that touch in it."""

    def total(self, values: list[NDArray]) -> Vector:
        """Sum for each pair a value from each frame in which it touches."""
        return np.bincount(self._of_touching, np.concatenate(values)).astype(np.float64)


def sequences(
    tracks: pd.DataFrame, truth: pd.DataFrame, frames: pd.DataFrame, min_iou: float
) -> Iterator[list[Frame]]:
    """Yield the frames of each run and class, in time order, without what is ignored."""
    true, ours = truth[~truth["ignored"].to_numpy(bool)], tracks[~_is_distracted(tracks, truth)]
    columns = ["time", "track", "label", *XYXY]
    boxes = pd.concat([true[columns], ours[columns]], ignore_index=True).astype(np.float64)
    boxes["is_true"] = boxes.index < len(true)
    boxes["run"] = frames["run"].to_numpy()[boxes["time"].to_numpy(np.intp)]
    # A frame's rows keep their order, which settles ties as it does in TrackEval.
    for _, sequence in boxes.sort_values("time", kind="stable").groupby(["run", "label"]):
        yield list(_frames(sequence, min_iou))


def assign(iou: Overlaps, min_iou: float, bonus: Overlaps | float = 0) -> tuple[Indices, Indices]:
    """Match the pairs that overlap enough, maximising IoU plus `bonus` (Hungarian method)."""
    worth = np.where(iou >= min_iou - EPS, bonus + iou, 0)
    rows, columns = linear_sum_assignment(worth, maximize=True)
    is_match = worth[rows, columns] > EPS
    return rows[is_match], columns[is_match]


def lifetimes(sequence: list[Frame]) -> tuple[Indices, Indices]:
    """Count the boxes of each object, and of each track."""
    return (
        np.bincount(np.concatenate([now.objects for now in sequence])),
        np.bincount(np.concatenate([now.tracks for now in sequence])),
    )


def _is_distracted(tracks: pd.DataFrame, truth: pd.DataFrame) -> NDArray[np.bool_]:
    """Find the tracked boxes that are assigned to an ignored box of their class.

    The class's true boxes compete for them, and so do the boxes of no class, whose label is -1.
    """
    boxes, true_boxes = tracks[XYXY].to_numpy(np.float64), truth[XYXY].to_numpy(np.float64)
    labels, ignored = truth["label"].to_numpy(), truth["ignored"].to_numpy(bool)
    in_frame, ours = truth.groupby("time").indices, tracks.groupby(["time", "label"]).indices
    is_distracted = np.zeros(len(tracks), bool)
    for time, label in ours.keys() & truth[ignored].groupby(["time", "label"]).indices.keys():
        rows, rivals = ours[time, label], in_frame[time]
        rivals = rivals[(labels[rivals] == label) | (labels[rivals] < 0)]
        takers, taken = assign(box_iou(true_boxes[rivals], boxes[rows]), _DISTRACTOR_IOU)
        is_distracted[rows[taken]] = (ignored[rivals] & (labels[rivals] == label))[takers]
    return is_distracted


def _frames(boxes: pd.DataFrame, min_iou: float) -> Iterator[Frame]:
    xyxy, is_true = boxes[XYXY].to_numpy(), boxes["is_true"].to_numpy()
    ids = boxes.groupby("is_true")["track"].rank(method="dense").to_numpy(np.intp) - 1
    for time, rows in boxes.groupby("time").indices.items():
        true, ours = rows[is_true[rows]], rows[~is_true[rows]]
        iou = box_iou(xyxy[true], xyxy[ours])
        touching = np.nonzero((iou > 0) | (iou >= min_iou))  # A `min_iou` of 0 admits any pair.
        yield Frame(int(time), ids[true], ids[ours], touching, iou[touching])


def clear_counts(sequence: list[Frame], min_iou: float) -> dict[str, Counts]:
    """Count the CLEAR MOT matches and id switches, by TrackEval's rules.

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


def identity_counts(sequence: list[Frame], min_iou: float) -> dict[str, Counts]:
    """Count IDF1's true positives: each object gets one track, so that the most boxes match."""
    pairs, are_close = Pairs(sequence), [now.overlaps >= min_iou for now in sequence]
    is_chosen = _heaviest_matching(pairs, pairs.total(are_close))
    hits = (is_chosen[pair] & is_close for pair, is_close in zip(pairs.at, are_close, strict=True))
    return {"identified": np.array([each.sum() for each in hits], np.float64)}


def hota_counts(sequence: list[Frame]) -> dict[str, Counts]:
    """Count HOTA's true positives and sum their association scores, for each of `ALPHAS`."""
    pairs, (of_object, of_track) = Pairs(sequence), lifetimes(sequence)
    boxes = of_object[pairs.objects] + of_track[pairs.tracks]
    together = pairs.total(list(map(_shares, sequence)))
    alignment = ratio(together, boxes - together, undefined=0.0)

    matched = []
    for at, (now, pair) in enumerate(zip(sequence, pairs.at, strict=True)):
        worth = now.matrix(alignment[pair] * now.overlaps)
        is_assigned = np.zeros(worth.shape, bool)
        is_assigned[linear_sum_assignment(worth, maximize=True)] = True
        kept = is_assigned[now.touching]
        matched.append((np.full(kept.sum(), at), pair[kept], now.overlaps[kept]))
    frame, pair, iou = map(np.concatenate, zip(*matched, strict=True))

    found, associated = np.zeros((2, len(sequence), len(ALPHAS)))
    for column, alpha in enumerate(ALPHAS):
        when, which = frame[iou >= alpha], pair[iou >= alpha]
        shared = np.bincount(which)[which]
        np.add.at(found[:, column], when, 1)
        np.add.at(associated[:, column], when, shared / (boxes[which] - shared))
    return {"found": found, "associated": associated}


def _shares(now: Frame) -> Vector:
    """Compute each touching pair's IoU, as a share of all that its two boxes have."""
    iou, (rows, columns) = now.iou, now.touching
    rivalry = iou.sum(axis=0)[columns] + iou.sum(axis=1)[rows] - now.overlaps
    return ratio(now.overlaps, rivalry, undefined=0.0)


def _heaviest_matching(pairs: Pairs, weights: Vector) -> NDArray[np.bool_]:
    """Choose the one-to-one pairs that have the most weight."""
    if not len(weights):
        return np.zeros(0, bool)
    # The solver must match every object, so each gets a spare track. It takes 0 for no edge.
    edges = csr_array((weights + 1, (pairs.objects, pairs.tracks)))
    with_spares = hstack([edges, eye_array(edges.shape[0])], format="csr")
    _, track_of = min_weight_full_bipartite_matching(with_spares, maximize=True)
    return track_of[pairs.objects] == pairs.tracks
