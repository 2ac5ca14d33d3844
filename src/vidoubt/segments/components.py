"""The connected components of a label image, their interiors, and their adjusted IoU."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, SegmentIds
from vidoubt.jit import kernel
from vidoubt.segments.runs import Indices, find_runs


def find_segments(labels: Labels) -> tuple[SegmentIds, NDArray[np.int64]]:
    """Find the 8-connected components. Returns each pixel's segment, and each segment's label."""
    runs = find_runs(labels)
    segment, segment_labels = _connect(*runs, labels)
    ids = np.repeat(segment.view(np.int32), runs.length).reshape(labels.shape)
    return ids, segment_labels.astype(np.int64)


def find_interior(labels: Labels) -> NDArray[np.bool_]:
    """Find the pixels whose neighbours inside the frame all have their label."""
    same_across = labels[:, 1:] == labels[:, :-1]
    interior = np.ones(labels.shape, bool)
    interior[:, 1:] &= same_across
    interior[:, :-1] &= same_across
    same_down = (labels[1:] == labels[:-1]) & interior[1:] & interior[:-1]
    interior[1:] &= same_down
    interior[:-1] &= same_down
    return interior


@kernel
def _connect(
    row: Indices, start: Indices, stop: Indices, image: Labels
) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    """Each run's 8-connected component, numbered by first pixel, and each component's label."""
    labels, parent = np.empty(len(row), np.uint8), np.empty(len(row), np.uint32)
    above = 0
    for run in range(len(row)):
        label = labels[run] = image[row[run], start[run]]
        root = parent[run] = run
        if row[run] == 0:
            continue
        while row[above] < row[run] - 1 or stop[above] < start[run]:
            above += 1
        other = above
        while row[other] < row[run] and start[other] <= stop[run]:
            if labels[other] == label:
                # Union-find with path halving; the earlier root wins.
                theirs = other
                while parent[theirs] != theirs:
                    parent[theirs] = parent[parent[theirs]]
                    theirs = parent[theirs]
                parent[max(root, theirs)] = min(root, theirs)
                root = parent[run] = min(root, theirs)
            other += 1

    # A parent always comes before its child, so one pass turns parents into component numbers.
    count = 0
    for run in range(len(row)):
        is_root = parent[run] == run
        parent[run] = count if is_root else parent[parent[run]]
        labels[count] = labels[run]
        count += is_root
    return parent, labels[:count]


def adjusted_iou(
    labels: Labels, ids: SegmentIds, count: int, target: Labels
) -> NDArray[np.float32]:
    """Compute the paper's adjusted IoU of each of the `count` segments.

    For a segment k it is |k ∩ K| / (labelled pixels of k + pixels of K predicted as another class).
    K is the union of the true components of k's class that k meets. NaN where k is unlabelled.
    """
    true_ids, true_labels = find_segments(target)
    runs = find_runs(labels, target)
    intersection, labelled, missed = np.zeros(count), np.zeros(count), np.zeros(len(true_labels))
    pairs = _tally(*runs, labels, ids, true_ids, true_labels, intersection, labelled, missed)

    segment, met = np.divmod(np.unique(pairs), len(true_labels))
    union = labelled + np.bincount(segment, missed[met], count)
    with np.errstate(invalid="ignore"):
        return (intersection / union).astype(np.float32)


@kernel
def _tally(
    row: Indices,
    start: Indices,
    stop: Indices,
    labels: Labels,
    ids: SegmentIds,
    true_ids: SegmentIds,
    true_labels: NDArray[np.int64],
    intersection: NDArray[np.float64],
    labelled: NDArray[np.float64],
    missed: NDArray[np.float64],
) -> Indices:
    """Fill the three pixel counts, and list the segments and true components that meet.

    A pair is coded as `segment * components + component`, and may be listed more than once.
    """
    pairs, found = np.empty(len(row), np.intp), 0
    last_met = np.full(len(labelled), -1, np.intp)
    for run in range(len(row)):
        pixel, length = (row[run], start[run]), stop[run] - start[run]
        segment, met = ids[pixel], true_ids[pixel]
        correct = labels[pixel] == true_labels[met]
        intersection[segment] += length * correct
        labelled[segment] += length * (true_labels[met] != UNLABELLED)
        missed[met] += length * (not correct)
        if correct & (last_met[segment] != met):
            last_met[segment] = met
            pairs[found] = segment * len(missed) + met
            found += 1
    return pairs[:found]
