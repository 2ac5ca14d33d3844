"""wandb: a run for each job and one for the summary, grouped by sweep."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import wandb
from PIL import Image

from vidoubt.arrays import UNLABELLED
from vidoubt.report.cases import Case
from vidoubt.report.export import to_frame
from vidoubt.report.outcome import Outcome
from vidoubt.report.overlays import case_pictures
from vidoubt.runs.dashboard import Logger
from vidoubt.scores.meta import roc_points
from vidoubt.studies.rules import flat_items

if TYPE_CHECKING:
    from vidoubt.report.page import Report

_MOST_POINTS = 500


def start(config: Mapping[str, Any], folder: Path, name: str) -> wandb.Run:
    defaults = {
        "dir": folder,
        "group": f"{config['name']}-{config['launch']}",
        "job_type": "summary" if name == "summary" else "job",
        "name": name or None,
        "settings": wandb.Settings(silent=True, console="off"),
    }
    return wandb.init(
        **defaults | config["logger"], config=dict(flat_items(config)), reinit="create_new"
    )


class WandbLogger(Logger):
    def __init__(self, run: wandb.Run) -> None:
        self._run = run
        self._last_epoch = 0.0
        run.define_metric("forecaster/*", step_metric="forecaster/epoch")

    def log_epoch(self, epoch: Mapping[str, float]) -> None:
        if epoch["epoch"] > self._last_epoch:
            self._last_epoch = epoch["epoch"]
            self._run.log({f"forecaster/{name}": value for name, value in epoch.items()})

    def log_outcome(self, outcome: Outcome) -> None:
        roc = _table(_thinned(roc_points(outcome.predictions)))
        scatter = _table(_thinned(outcome.predictions[["iou", "predicted_iou"]]))
        self._run.log(
            {
                **{name: value for name, value in outcome.metrics.items() if value is not None},
                "roc": wandb.plot.line(roc, "false_alarm_rate", "detection_rate", title="ROC"),
                "iou": wandb.plot.scatter(scatter, "iou", "predicted_iou", title="Predicted IoU"),
                "importance": _table(pd.DataFrame(outcome.importance).reset_index(names="metric")),
                "baselines": _table(
                    pd.DataFrame(outcome.baselines).T.reset_index(names="baseline")
                ),
                "frames": [_overlay(case, outcome.classes) for case in outcome.cases],
            }
        )

    def log_report(self, report: "Report") -> None:
        charts = {chart.title: chart for chart in report.curves} | {
            " ".join(filter(None, [chart.title, section.label])): chart
            for section in report.sections
            for chart in section.charts
        }
        plots = {
            f"plots/{index}": wandb.Image(Image.open(io.BytesIO(chart.png)), caption=title)
            for index, (title, chart) in enumerate(charts.items())
        }
        tables = {table.name: _table(to_frame(table)) for table in report.tables}
        self._run.log({"results": _table(report.results), **tables, **plots})


def _overlay(case: Case, classes: list[str]) -> wandb.Image:
    """True and predicted IoU side by side, under both label maps as masks."""
    pictures = case_pictures(case, classes)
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


def _thinned(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _MOST_POINTS).astype(int))]


def _table(rows: pd.DataFrame) -> wandb.Table:
    cells = rows.astype(object).where(rows.notna(), None)
    return wandb.Table(columns=list(rows.columns), data=cells.to_numpy().tolist())
