"""What a segment-quality job shows in wandb besides its scores."""

from typing import Any

import numpy as np
import pandas as pd
import wandb
from PIL import Image

from vidoubt.arrays import UNLABELLED
from vidoubt.report.media import table, thinned
from vidoubt.scores.meta import interval_points, reliability_points, risk_points, roc_points
from vidoubt.studies.segment_quality.figures import case_images
from vidoubt.studies.segment_quality.outcome import Case, SegmentOutcome

_CURVE_POINTS = 100


def media(outcome: SegmentOutcome) -> dict[str, Any]:
    roc = table(thinned(roc_points(outcome.predictions), _CURVE_POINTS))
    scatter = table(thinned(outcome.predictions[["iou", "predicted_iou"]]))
    reliability, risk, intervals = (
        table(thinned(points(outcome.predictions), _CURVE_POINTS))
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
