"""Scores of a tracker's boxes."""

import logging
from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.scores.association import clear_counts, hota_counts, identity_counts
from vidoubt.scores.overlaps import sequences
from vidoubt.scores.resampling import Estimate, Jackknife, Sampled, ratio

log = logging.getLogger(__name__)


def tracking_scores(
    tracks: pd.DataFrame, truth: pd.DataFrame, frames: pd.DataFrame, min_iou: float = 0.5
) -> dict[str, Estimate]:
    """`mota`, `idf1`, `hota`, `switches`, `track_fp` and `track_fn`, over all runs and classes.

    They are TrackEval's. Both tables have `time`, `track`, `label` and a box, and `truth` also
    `ignored`; row i of `frames` is time i. Videos whose truth has no identities are left out, and
    if no truth remains, every score is NaN. Replicates keep the whole sequences' assignments.
    """
    is_anonymous = lacks_identities(truth, frames)
    tracks, truth = (
        rows[~is_anonymous[rows["time"].to_numpy(np.intp)]] for rows in (tracks, truth)
    )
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
    if is_anonymous.any() and truth["ignored"].all():
        sampled = {name: each * np.nan for name, each in sampled.items()}
    # HOTA has a column for each IoU threshold; the others have one.
    return {name: Estimate.of(each.mean(axis=1)) for name, each in sampled.items()}


def lacks_identities(truth: pd.DataFrame, frames: pd.DataFrame) -> NDArray[np.bool_]:
    """For each frame, whether its video's true boxes do not tell who is who. Warns of those."""
    true = truth[~truth["ignored"].to_numpy(bool)]
    videos = frames["video"].to_numpy()[true["time"].to_numpy(np.intp)]
    faults = {name: fault for name, boxes in true.groupby(videos) if (fault := _id_fault(boxes))}
    if faults:
        name, fault = next(iter(faults.items()))
        others = f" (and {len(faults) - 1} more)" if len(faults) > 1 else ""
        log.warning("No tracks are scored in %s%s: in its labels, %s.", name, others, fault)
    return frames["video"].isin(list(faults)).to_numpy()


def _id_fault(boxes: pd.DataFrame) -> str | None:
    """Why one video's ids are no identities, if they are none."""
    if (boxes["track"] < 0).any():
        return f"a box has the id {boxes['track'].min()}"
    if (is_twin := boxes.duplicated(["time", "label", "track"])).any():
        return f"two boxes of a frame have the id {boxes['track'][is_twin].iloc[0]}"
    if boxes["time"].nunique() > 1 and not boxes.duplicated(["label", "track"]).any():
        return "every box has an id of its own"
    return None
