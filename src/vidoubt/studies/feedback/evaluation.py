"""Score a loop: the host's detections and tracks, the bandwidth, and the uncertainty."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.boxes.sort import Sort
from vidoubt.camera.host import track_by_class
from vidoubt.scores.detection import Matching, Rule, detection_scores, match_detections
from vidoubt.scores.resampling import Estimate, flatten, mean_estimate, replicate_table
from vidoubt.scores.tracking import tracking_scores
from vidoubt.scores.uncertainty import uncertainty_scores
from vidoubt.store.formats import read_parts, read_table, write_record, write_table
from vidoubt.studies.feedback.targets import dataset_labels

_RANKED = {"time": np.int32, "label": np.int16, "score": np.float64, "hit": np.float32}
_TIMELINE = ["video", "frame", "unit", "mbps", "regions", "entropy", "box_sigma"]


class Scoring(NamedTuple):
    """How a loop is scored. Detections count as TP or FP from `threshold` up."""

    classes: list[str]
    detector_classes: list[str]
    threshold: float
    ap_rule: Rule
    min_iou: float


class Evaluator:
    """Scores the tables in a `loop` stage's folder against those in a `read_targets` stage's."""

    def __init__(self, targets: Path, loop: Path, scoring: Scoring, matching: Matching) -> None:
        frames = read_table(targets / "frames.parquet").join(read_table(loop / "sent.parquet"))
        self.frames = frames.assign(mbps=frames["bits"] * frames["fps"] / 1e6)
        self.targets = read_table(targets / "targets.parquet")
        self._loop, self._scoring, self._matching = loop, scoring, matching
        self._labels = dataset_labels(scoring.detector_classes, scoring.classes)

    def labelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Keep the rows of labelled videos and classes, and give them the dataset's labels."""
        rows = rows.assign(label=self._labels[rows["label"]])
        return rows[(rows["label"] >= 0) & self.frames["is_labelled"].to_numpy()[rows["time"]]]

    def named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add a column with the name of each row's class."""
        return rows.assign(**{"class": np.array(self._scoring.detector_classes)[rows["label"]]})

    def score_detections(self, name: str) -> tuple[dict[str, Estimate], pd.DataFrame]:
        """Score a table of detections part by part, and return its rows from the threshold up."""
        ranked, counted, targets, scoring = [], [], self.targets, self._scoring
        for rows in read_parts(self._loop / f"{name}.parquet"):
            known = self.labelled(rows)
            nearby = targets[targets["time"].between(rows["time"].min(), rows["time"].max())]
            hits = match_detections(known, nearby, scoring.min_iou, self._matching)
            known = known.assign(hit=hits)
            ranked.append(known[list(_RANKED)].astype(_RANKED))
            counted.append(rows[rows["score"] >= scoring.threshold].join(known["hit"]))
        scores = detection_scores(
            pd.concat(ranked, ignore_index=True),
            targets,
            self.frames,
            classes=scoring.classes,
            threshold=scoring.threshold,
            rule=scoring.ap_rule,
        )
        return scores, pd.concat(counted, ignore_index=True)

    def write(self, folder: Path, host_scores: dict[str, Estimate]) -> None:
        """Add the scores of the bandwidth and the sampled detections, and write them all."""
        frames = self.frames
        sampled, counted = self.score_detections("sensed")
        scores = host_scores | {"sampled_map": sampled["map"]}
        if not frames["is_labelled"].any():
            scores = {
                key: Estimate(np.nan, np.nan * each.replicates) for key, each in scores.items()
            }
        counted["box_sigma"] = np.sqrt(counted[VARIANCES].mean(axis=1))
        scores |= {name: mean_estimate(frames[name], frames) for name in ("mbps", "regions")}
        scores |= uncertainty_scores(counted, frames)

        threshold = {"host_threshold": self._scoring.threshold}
        write_record(folder / "metrics.json", flatten(scores) | threshold)
        write_table(folder / "replicates.parquet", replicate_table(scores))
        timeline = frames.join(counted.groupby("time")[["entropy", "box_sigma"]].mean())
        write_table(folder / "timeline.parquet", timeline.filter(_TIMELINE))


def score_loop(
    folder: Path, *, targets: Path, loop: Path, scoring: Scoring, sort: Mapping[str, Any]
) -> None:
    """Stage: track the host's detections with SORT, and score the loop."""
    evaluator = Evaluator(targets, loop, scoring, matching="voc")
    frames = evaluator.frames
    scores, host = evaluator.score_detections("host")
    tracks = _track(host, frames["run"].tolist(), sort)
    true_tracks = read_table(targets / "track_targets.parquet")
    scores |= tracking_scores(evaluator.labelled(tracks), true_tracks, frames, scoring.min_iou)
    evaluator.write(folder, scores)
    tracks = evaluator.named(tracks).join(frames[["video", "frame", "run"]], on="time")
    write_table(
        folder / "tracks.parquet", tracks[["video", "frame", "run", "track", "class", *XYXY]]
    )


def _track(detections: pd.DataFrame, runs: Sequence[int], sort: Mapping[str, Any]) -> pd.DataFrame:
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
