"""Score a loop with ACT: the host's boxes and tubes, the bandwidth, and the uncertainty."""

from pathlib import Path

import pandas as pd

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.scores.tracking import lacks_identities
from vidoubt.scores.tubes import video_map_estimates
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.feedback.evaluation import Evaluator, Scoring

_KEPT = ["video", "frame", "tube", "class", "score", *XYXY, "entropy", *VARIANCES]


def score_actions(folder: Path, *, targets: Path, loop: Path, scoring: Scoring) -> None:
    """Stage: score the loop, with frame mAP and video mAP."""
    evaluator = Evaluator(targets, loop, scoring, matching="act")
    frames = evaluator.frames
    places = frames.reset_index(names="time")[["video", "frame", "run", "time"]]
    tubes = read_table(loop / "tubes.parquet").merge(places, on=["video", "frame"])
    # Each run of a video counts its tubes from 0.
    tubes["tube"] = tubes.groupby(["run", "tube"]).ngroup()
    tubes["tube"] -= tubes.groupby("video")["tube"].transform("min")

    scores, _ = evaluator.score_detections("host")
    videos, units = frames.drop_duplicates("video")[["video", "unit"]].to_numpy().T.tolist()
    is_anonymous = lacks_identities(evaluator.targets, frames)
    ours, boxes = (
        rows[~is_anonymous[rows["time"]]] for rows in (evaluator.labelled(tubes), evaluator.targets)
    )
    theirs = _true_tubes(boxes.join(frames[["video", "run"]], on="time"))
    by_iou = video_map_estimates(ours, theirs, videos, rule=scoring.ap_rule, units=units)
    evaluator.write(folder, scores | {f"video_map_{100 * iou:.0f}": by_iou[iou] for iou in by_iou})
    write_table(folder / "tubes.parquet", evaluator.named(tubes)[_KEPT])


def _true_tubes(boxes: pd.DataFrame) -> pd.DataFrame:
    """Number the true tubes. A track that leaves and comes back makes two tubes."""
    name = ["run", "label", "track"]
    boxes = boxes[~boxes["ignored"]].sort_values([*name, "time"])
    return boxes.assign(tube=(boxes.groupby(name)["time"].diff() != 1).cumsum())
