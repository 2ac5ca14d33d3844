"""What each study's job shows in wandb besides its scores."""

from collections.abc import Mapping
from functools import singledispatch
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import wandb
from PIL import Image

from vidoubt.arrays import UNLABELLED
from vidoubt.report.job import Outcome
from vidoubt.scores.meta import interval_points, reliability_points, risk_points, roc_points
from vidoubt.studies.feedback.outcome import LoopOutcome
from vidoubt.studies.segment_quality.figures import case_images
from vidoubt.studies.segment_quality.outcome import Case, SegmentOutcome

_MOST_POINTS = 500
_CURVE_POINTS = 100


@singledispatch
def media(outcome: Outcome) -> dict[str, Any]:
    raise TypeError(f"No media for a {type(outcome).__name__}.")


@media.register
def _segment_media(outcome: SegmentOutcome) -> dict[str, Any]:
    roc = table(_thinned(roc_points(outcome.predictions), _CURVE_POINTS))
    scatter = table(_thinned(outcome.predictions[["iou", "predicted_iou"]]))
    reliability, risk, intervals = (
        table(_thinned(points(outcome.predictions), _CURVE_POINTS))
        for points in (reliability_points, risk_points, interval_points)
    )
    return {
        "calibration": wandb.plot.line(
            reliability, "probability", "share_false", title="Calibration"
        ),
        "risk": wandb.plot.line(risk, "share_kept", "share_false", title="Risk against coverage"),
        "intervals": wandb.plot.line(intervals, "predicted_iou", "coverage", title="Intervals"),
        "roc": wandb.plot.line(roc, "false_alarm_rate", "detection_rate", title="ROC"),
        "iou": wandb.plot.scatter(scatter, "iou", "predicted_iou", title="Predicted IoU"),
        "importance": table(pd.DataFrame(outcome.importance).reset_index(names="metric")),
        "baselines": table(pd.DataFrame(outcome.baselines).T.reset_index(names="baseline")),
        "frames": [_overlay(case, outcome.classes) for case in outcome.cases],
    }


@media.register
def _feedback_media(outcome: LoopOutcome) -> dict[str, Any]:
    timeline = _thinned(outcome.timeline)
    return {
        **{
            f"over_time/{name}": wandb.plot.line(table(timeline), "frame", name, "video", name)
            for name in ("entropy", "mbps")
        },
        **films(outcome.films),
    }


def films(paths: Mapping[str, Path]) -> dict[str, wandb.Video]:
    return {
        f"sent/{index}": wandb.Video(str(path), caption=name, format="mp4")
        for index, (name, path) in enumerate(paths.items())
    }


def _overlay(case: Case, classes: list[str]) -> wandb.Image:
    """True and predicted IoU side by side, under both label maps as masks."""
    pictures = case_images(case, classes)
    names = dict(enumerate(classes)) | {UNLABELLED: "unlabelled"}
    masks = {
        name: {"mask_data": np.hstack([labels, labels]), "class_labels": names}
        for name, labels in (("prediction", case.prediction), ("truth", case.truth))
    }
    return wandb.Image(
        Image.fromarray(np.hstack([pictures["true IoU"], pictures["predicted IoU"]])),
        masks=masks,
        caption=f"True and predicted IoU. {case.caption}",
    )


def _thinned(rows: pd.DataFrame, most: int = _MOST_POINTS) -> pd.DataFrame:
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, most).astype(int))]


def table(rows: pd.DataFrame) -> wandb.Table:
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    # wandb checks each cell's type, several times as slowly if it may be None.
    has_gaps = rows.empty or bool(rows.isna().any(axis=None))
    return wandb.Table(columns=list(rows.columns), data=cells, optional=has_gaps)
