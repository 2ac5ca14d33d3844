"""What the segment-quality study shows: a sweep's report, and a job's media in wandb."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from PIL import Image

from vidoubt.arrays import UNLABELLED, RGBImage
from vidoubt.meta.model import Task
from vidoubt.report.charts import Chart
from vidoubt.report.colours import IOU_COLOURS, palette
from vidoubt.report.grid import grids
from vidoubt.report.job import Job
from vidoubt.report.page import Content
from vidoubt.report.sweep import group_by
from vidoubt.scores.meta import interval_points, reliability_points, risk_points, roc_points
from vidoubt.studies.segment_quality.figures import case_images, curves, details
from vidoubt.studies.segment_quality.outcome import Case, SegmentOutcome
from vidoubt.studies.segment_quality.sweep import (
    AUROC,
    R2,
    SCORES,
    Result,
    SegmentSweep,
    SweepRow,
    any_result,
    meta_of,
)
from vidoubt.studies.segment_quality.tables import change_tables, main_table, side_tables

_CURVE_POINTS = 100


class Section(NamedTuple):
    """The detailed figures of one row of the main table."""

    label: str
    charts: list[Chart]
    shown: Result
    """The job whose frames are shown."""
    judge: str
    """Its meta model, in words."""


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = SegmentSweep(name, jobs)
    heat_maps = grids(sweep, sweep.results, [AUROC, R2])
    charts = [*(grid.chart() for grid in heat_maps), *curves(sweep)]
    sections = list(_sections(sweep))
    tables = [
        main_table(sweep),
        *change_tables(sweep),
        *(grid.table(sweep.caption) for grid in heat_maps),
        *side_tables(sweep),
    ]
    return Content(
        scores=SCORES,
        caption=sweep.caption,
        tables=[table for table in tables if table.has_values],
        charts={chart.title: chart for chart in charts}
        | {f"{c.title} {each.label}".strip(): c for each in sections for c in each.charts},
        template="segments.html.jinja",
        variables={
            "curves": charts,
            "sections": sections,
            "case_images": case_images,
            "png": _png,
            "colours": lambda classes: [to_hex(rgb / 255) for rgb in palette(classes)],
            "iou_scale": ", ".join(map(to_hex, IOU_COLOURS(np.linspace(0, 1, 9)))),
        },
    )


def _sections(sweep: SegmentSweep) -> Iterator[Section]:
    """Detail the first row of each checkpoint and set of features. More would bury the tables."""
    keys = ("strength", "features")
    rows = group_by(sweep.rows, lambda row: tuple(map(any_result(row).settings.get, keys)))
    for row, *_ in rows.values():
        charts, shown = list(details(row, sweep)), _best_regressor(row)
        judge = meta_of(shown) + ", the best on validation rows" * (len(row) > 1)
        judge += f", at {shown.label(sweep.choice_axes)}" * bool(sweep.choice_axes)
        yield Section(any_result(row).label(sweep.row_axes), charts, shown, judge)


def _best_regressor(row: SweepRow) -> Result:
    favourites = (candidates.favourite(Task.REGRESS) for candidates in row.values())
    return min(favourites, key=lambda each: sum(each.outcome.validation_losses[Task.REGRESS]))


def _png(image: RGBImage) -> bytes:
    png = io.BytesIO()
    Image.fromarray(image).save(png, format="png")
    return png.getvalue()


def media(outcome: SegmentOutcome) -> dict[str, Any]:
    """Make a job's curves, tables and frames for wandb, which is slow to import."""
    import wandb

    from vidoubt.report.media import table, thinned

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
        "frames": [wandb.Image(**_overlay(case, outcome.classes)) for case in outcome.cases],
    }


def _overlay(case: Case, classes: list[str]) -> dict[str, Any]:
    """Show true and predicted IoU side by side, with both label maps as masks."""
    images = case_images(case, classes)
    names = dict(enumerate(classes)) | {UNLABELLED: "unlabelled"}
    masks = {
        name: {"mask_data": np.hstack([labels, labels]), "class_labels": names}
        for name, labels in (("prediction", case.prediction), ("truth", case.truth))
    }
    return {
        "data_or_path": Image.fromarray(np.hstack([images["true IoU"], images["predicted IoU"]])),
        "masks": masks,
        "caption": f"True and predicted IoU. {case.caption}",
    }
