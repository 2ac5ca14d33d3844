"""Stage: score what the host detected and tracked, and the uncertainty that steered the sensor."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY
from vidoubt.boxes.sort import Sort
from vidoubt.camera.host import track_by_class
from vidoubt.scores.tracking import tracking_scores
from vidoubt.store.formats import read_table, write_table
from vidoubt.studies.feedback.judging import Judge


def score_loop(folder: Path, *, sort: dict[str, Any], **judging: Any) -> None:
    judge = Judge(**judging, matching="voc")
    frames = judge.frames
    scores, host = judge.detected("host")
    tracks = _track(host, frames["run"].tolist(), sort)
    truth = read_table(judging["held_out"] / "track_truth.parquet")
    scores |= tracking_scores(judge.judged(tracks), truth, frames, judge.min_iou)
    judge.conclude(folder, scores)
    tracks = judge.named(tracks).join(frames[["video", "frame", "run"]], on="time")
    write_table(
        folder / "tracks.parquet", tracks[["video", "frame", "run", "track", "class", *XYXY]]
    )


def _track(detections: pd.DataFrame, runs: Sequence[int], sort: dict[str, Any]) -> pd.DataFrame:
    boxes, labels = detections[XYXY].to_numpy(), detections["label"].to_numpy()
    starts = np.searchsorted(detections["time"], np.arange(len(runs) + 1))
    trackers = {run: Sort(**sort) for run in set(runs)}
    found = [
        track_by_class(trackers[run], boxes[start:stop], labels[start:stop])
        for run, start, stop in zip(runs, starts, starts[1:], strict=False)
    ]
    ids, labels, boxes = map(np.concatenate, zip(*found, strict=True))
    times = np.repeat(np.arange(len(runs)), [len(each.ids) for each in found])
    return pd.DataFrame(boxes, columns=XYXY).assign(time=times, track=ids, label=labels)
