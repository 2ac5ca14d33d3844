"""What the scoring stages share: judge a loop's detections against the truth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.boxes.detections import VARIANCES
from vidoubt.scores.detection import Matching, Rule, detection_scores, match_detections
from vidoubt.scores.resampling import Estimate, flatten, mean_estimate
from vidoubt.scores.uncertainty import uncertainty_scores
from vidoubt.store.formats import read_parts, read_table, write_record, write_table

_RANKED = {"time": np.int32, "label": np.int16, "score": np.float64, "hit": np.float32}
_TIMELINE = ["video", "frame", "unit", "mbps", "regions", "entropy", "box_sigma"]


def data_labels(detector_classes: Sequence[str], classes: Sequence[str]) -> NDArray[np.intp]:
    """For each of a detector's classes, the number of the data's class of that name, or -1."""
    return pd.Index(classes).get_indexer(pd.Index(detector_classes))


class Judge:
    """Scores a loop's tables against the held-out truth."""

    def __init__(
        self,
        *,
        held_out: Path,
        loop: Path,
        classes: list[str],
        detector_classes: list[str],
        threshold: float,
        ap_rule: Rule,
        min_iou: float,
        matching: Matching,
    ) -> None:
        frames = read_table(held_out / "frames.parquet").join(read_table(loop / "sent.parquet"))
        self.frames = frames.assign(mbps=frames["bits"] * frames["fps"] / 1e6)
        self.targets = read_table(held_out / "truth.parquet")
        self.loop, self.ap_rule, self.min_iou = loop, ap_rule, min_iou
        self._classes, self._threshold, self._matching = classes, threshold, matching
        self._detector_classes = np.array(detector_classes)
        self._own_label = data_labels(detector_classes, classes)

    def judged(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Those that the labels can speak of, with the labels' class numbers."""
        rows = rows.assign(label=self._own_label[rows["label"]])
        return rows[(rows["label"] >= 0) & self.frames["is_labelled"].to_numpy()[rows["time"]]]

    def named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """With each row's class by name."""
        return rows.assign(**{"class": self._detector_classes[rows["label"]]})

    def detected(self, name: str) -> tuple[dict[str, Estimate], pd.DataFrame]:
        """A table's scores, and its rows from the threshold up. Few others need stay in memory."""
        ranked, sure, truth = [], [], self.targets
        for rows in read_parts(self.loop / f"{name}.parquet"):
            known = self.judged(rows)
            nearby = truth[truth["time"].between(rows["time"].min(), rows["time"].max())]
            known = known.assign(hit=match_detections(known, nearby, self.min_iou, self._matching))
            ranked.append(known[list(_RANKED)].astype(_RANKED))
            sure.append(rows[rows["score"] >= self._threshold].join(known["hit"]))
        scores = detection_scores(
            pd.concat(ranked, ignore_index=True),
            truth,
            self.frames,
            classes=self._classes,
            threshold=self._threshold,
            rule=self.ap_rule,
        )
        return scores, pd.concat(sure, ignore_index=True)

    def conclude(self, folder: Path, host_scores: dict[str, Estimate]) -> None:
        """Add the sensor side's scores, and store them all."""
        frames = self.frames
        sampled, sure = self.detected("sensed")
        scores = host_scores | {"sampled_map": sampled["map"]}
        if not frames["is_labelled"].any():
            scores = {
                key: Estimate(np.nan, np.nan * each.replicates) for key, each in scores.items()
            }
        sure["box_sigma"] = np.sqrt(sure[VARIANCES].mean(axis=1))
        scores |= {name: mean_estimate(frames[name], frames) for name in ("mbps", "regions")}
        scores |= uncertainty_scores(sure, frames)

        write_record(folder / "metrics.json", flatten(scores) | {"host_threshold": self._threshold})
        replicates = pd.DataFrame({name: each.replicates for name, each in scores.items()})
        write_table(folder / "replicates.parquet", replicates)
        timeline = frames.join(sure.groupby("time")[["entropy", "box_sigma"]].mean())
        write_table(folder / "timeline.parquet", timeline.filter(_TIMELINE))
