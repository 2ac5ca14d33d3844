"""Stage: score the host's boxes and tubes, and the uncertainty that steered the sensor."""

from pathlib import Path
from typing import Any

import pandas as pd

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.scores.tracking import lacks_identities
from vidoubt.scores.tubes import video_map_estimates
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.feedback.judging import Judge

_KEPT = ["video", "frame", "tube", "class", "score", *XYXY, "entropy", *VARIANCES]


def score_actions(folder: Path, **judging: Any) -> None:
    judge = Judge(**judging, matching="act")
    frames = judge.frames
    places = frames.reset_index(names="time")[["video", "frame", "run", "time"]]
    tubes = read_table(judge.loop / "tubes.parquet").merge(places, on=["video", "frame"])
    # Each run of a video counts its tubes from 0.
    tubes["tube"] = tubes.groupby(["run", "tube"]).ngroup()
    tubes["tube"] -= tubes.groupby("video")["tube"].transform("min")

    scores, _ = judge.detected("host")
    videos, units = frames.drop_duplicates("video")[["video", "unit"]].to_numpy().T.tolist()
    is_anonymous = lacks_identities(judge.targets, frames)
    ours, truth = (
        rows[~is_anonymous[rows["time"]]] for rows in (judge.judged(tubes), judge.targets)
    )
    theirs = _true_tubes(truth.join(frames[["video", "run"]], on="time"))
    by_iou = video_map_estimates(ours, theirs, videos, rule=judge.ap_rule, units=units)
    judge.conclude(folder, scores | {f"video_map_{100 * iou:.0f}": by_iou[iou] for iou in by_iou})
    write_table(folder / "tubes.parquet", judge.named(tubes)[_KEPT])


def _true_tubes(truth: pd.DataFrame) -> pd.DataFrame:
    """A track that leaves and comes back makes two tubes."""
    name = ["run", "label", "track"]
    truth = truth[~truth["ignored"]].sort_values([*name, "time"])
    return truth.assign(tube=(truth.groupby(name)["time"].diff() != 1).cumsum())
