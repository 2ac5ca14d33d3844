"""Scores of a tracker's boxes."""

from collections import defaultdict

import numpy as np
import pandas as pd

from vidoubt.scores.association import clear_counts, hota_counts, identity_counts
from vidoubt.scores.overlaps import sequences
from vidoubt.scores.resampling import Estimate, Jackknife, Sampled, ratio


def tracking_scores(
    tracks: pd.DataFrame, truth: pd.DataFrame, frames: pd.DataFrame, min_iou: float = 0.5
) -> dict[str, Estimate]:
    """`mota`, `idf1`, `hota`, `switches`, `track_fp` and `track_fn`, over all runs and classes.

    Both tables have `time`, `track`, `label` and a box, and `truth` also `ignored`; row i of
    `frames` is time i. Replicates reweight frames but keep the whole sequences' assignments.
    """
    jackknife = Jackknife.of(frames)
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
        for name, count in counts.items():
            total[name] = total[name] + jackknife.total(times, count.reshape(len(times), -1))

    fp, fn = total["ours"] - total["matches"], total["true"] - total["matches"]
    boxes = total["true"] + total["ours"]
    sampled = {
        "mota": 1 - ratio(fp + fn + total["switches"], total["true"]),
        "idf1": ratio(2 * total["identified"], boxes),
        # In DetA × AssA the true positives cancel.
        "hota": np.sqrt(ratio(total["associated"], boxes - total["found"])),
        "switches": total["switches"],
        "track_fp": fp,
        "track_fn": fn,
    }
    # HOTA has a column for each IoU threshold; the others have one.
    return {name: Estimate.of(each.mean(axis=1)) for name, each in sampled.items()}
