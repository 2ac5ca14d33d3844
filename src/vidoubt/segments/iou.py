"""The adjusted IoU of each predicted segment."""

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, SegmentIds
from vidoubt.segments.runs import connect, find_runs


def adjusted_iou(
    labels: Labels, ids: SegmentIds, count: int, target: Labels
) -> NDArray[np.float32]:
    """|k ∩ K| / (labelled pixels of k + pixels of K that are predicted as another class).

    K is the union of the true components of k's class that k meets. NaN where k is unlabelled.
    """
    runs = find_runs(labels, target)
    length, segment, truth = runs.length, runs.read(ids), runs.read(target)
    component, components = connect(runs, truth)
    correct = runs.read(labels) == truth

    intersection = np.bincount(segment, length * correct, count)
    labelled = np.bincount(segment, length * (truth != UNLABELLED), count)
    missed = np.bincount(component, length * ~correct, components)

    pairs = np.unique(segment[correct].astype(np.int64) * components + component[correct])
    meeting, met = np.divmod(pairs, components)
    union = labelled + np.bincount(meeting, missed[met], count)
    with np.errstate(invalid="ignore"):
        return (intersection / union).astype(np.float32)
