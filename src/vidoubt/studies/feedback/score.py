"""Stage: score what the host received, and the uncertainty that steered it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.boxes.sort import Sort
from vidoubt.camera.host import track_by_class
from vidoubt.scores.bootstrap import Estimate, flatten, mean_estimate
from vidoubt.scores.detection import detection_scores, match_detections
from vidoubt.scores.precision import Rule
from vidoubt.scores.tracking import tracking_scores
from vidoubt.scores.uncertainty import uncertainty_scores
from vidoubt.store.formats import read_parts, read_table, write_record, write_table

_RANKED = {"time": np.int32, "label": np.int16, "score": np.float64, "hit": np.float32}


def score_loop(
    folder: Path,
    *,
    held_out: Path,
    loop: Path,
    classes: list[str],
    detector_classes: list[str],
    threshold: float,
    sort: dict[str, Any],
    ap_rule: Rule,
    min_iou: float,
    block: int,
) -> None:
    frames = read_table(held_out / "frames.parquet").join(read_table(loop / "sent.parquet"))
    frames["block"] = frames.groupby("video").cumcount() // block
    frames["mbps"] = frames["bits"] * frames["fps"] / 1e6
    truth = read_table(held_out / "truth.parquet")
    own_label = np.array([classes.index(c) if c in classes else -1 for c in detector_classes])

    def judged(rows: pd.DataFrame) -> pd.DataFrame:
        """Those that the labels can speak of, with the labels' class numbers."""
        rows = rows.assign(label=own_label[rows["label"]])
        return rows[(rows["label"] >= 0) & frames["is_labelled"].to_numpy()[rows["time"]]]

    def detected(name: str) -> tuple[dict[str, Estimate], pd.DataFrame]:
        """A table's scores, and its rows from the threshold up. Few others need stay in memory."""
        ranked, sure = [], []
        for rows in read_parts(loop / f"{name}.parquet"):
            known = judged(rows)
            nearby = truth[truth["time"].between(rows["time"].min(), rows["time"].max())]
            known = known.assign(hit=match_detections(known, nearby, min_iou))
            ranked.append(known[list(_RANKED)].astype(_RANKED))
            sure.append(rows[rows["score"] >= threshold].join(known["hit"]))
        scores = detection_scores(
            pd.concat(ranked, ignore_index=True),
            truth,
            frames,
            classes=classes,
            threshold=threshold,
            rule=ap_rule,
        )
        return scores, pd.concat(sure, ignore_index=True)

    scores, host = detected("host")
    tracks = _track(host, frames["run"].tolist(), sort)
    scores |= tracking_scores(judged(tracks), truth, frames, min_iou)
    sampled, sure = detected("sensed")
    scores["sampled_map"] = sampled["map"]
    if not frames["is_labelled"].any():
        scores = {name: Estimate(np.nan, np.nan * each.replicates) for name, each in scores.items()}
    sure["box_sigma"] = np.sqrt(sure[VARIANCES].mean(axis=1))
    scores |= {name: mean_estimate(frames[name], frames) for name in ("mbps", "regions")}
    scores |= uncertainty_scores(sure, frames)

    write_record(folder / "metrics.json", flatten(scores) | {"host_threshold": threshold})
    replicates = pd.DataFrame({name: each.replicates for name, each in scores.items()})
    write_table(folder / "replicates.parquet", replicates)
    timeline = frames.join(sure.groupby("time")[["entropy", "box_sigma"]].mean())
    columns = ["video", "frame", "block", "mbps", "regions", "entropy", "box_sigma"]
    write_table(folder / "timeline.parquet", timeline[columns])
    tracks["class"] = np.array(detector_classes)[tracks["label"]]
    tracks = tracks.join(frames[["video", "frame", "run"]], on="time")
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
