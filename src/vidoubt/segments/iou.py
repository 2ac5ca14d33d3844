"""The adjusted IoU of each predicted segment."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, SegmentIds
from vidoubt.jit import kernel
from vidoubt.segments.runs import Indices, find_runs
from vidoubt.segments.shapes import find_segments


def adjusted_iou(
    labels: Labels, ids: SegmentIds, count: int, target: Labels
) -> NDArray[np.float32]:
    """|k ∩ K| / (labelled pixels of k + pixels of K that are predicted as another class).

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
    """Count the pixels. Returns `segment * components + component` for those of a class that meet.

    A pair may be listed more than once.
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
