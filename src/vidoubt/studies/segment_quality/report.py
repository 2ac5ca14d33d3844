"""The content of a segment-quality report."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_hex
from PIL import Image

from vidoubt.arrays import RGBImage
from vidoubt.meta.model import Task
from vidoubt.report.charts import Chart
from vidoubt.report.colours import IOU_COLOURS, palette
from vidoubt.report.grid import Grid
from vidoubt.report.job import Job
from vidoubt.report.page import Content
from vidoubt.report.sweep import group_by
from vidoubt.studies.segment_quality.figures import case_images, curves, details
from vidoubt.studies.segment_quality.sweep import (
    AUROC,
    R2,
    Result,
    SegmentSweep,
    SweepRow,
    any_result,
)
from vidoubt.studies.segment_quality.tables import change_tables, main_table, side_tables


class Section(NamedTuple):
    """One row of the table, looked at closely."""

    label: str
    charts: list[Chart]
    shown: Result
    """The job whose frames are shown."""


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = SegmentSweep(name, jobs)
    grids = [Grid(sweep.results, sweep.axes, [AUROC, R2])] if len(sweep.axes) > 1 else []
    charts = [*(grid.chart() for grid in grids), *curves(sweep)]
    sections = list(_sections(sweep))
    tables = [
        main_table(sweep),
        *change_tables(sweep),
        *(grid.table(sweep.provenance) for grid in grids),
        *side_tables(sweep),
    ]
    return Content(
        sweep=sweep,
        provenance=sweep.provenance,
        tables=[table for table in tables if table.has_values],
        charts={chart.title: chart for chart in charts}
        | {f"{c.title} {each.label}".strip(): c for each in sections for c in each.charts},
        template="segments.html.jinja",
        variables={
            "curves": charts,
            "sections": sections,
            "case_pictures": case_images,
            "png": _png,
            "colours": lambda classes: [to_hex(rgb / 255) for rgb in palette(classes)],
            "iou_scale": ", ".join(map(to_hex, IOU_COLOURS(np.linspace(0, 1, 9)))),
        },
    )


def _sections(sweep: SegmentSweep) -> Iterator[Section]:
    """The first row of each checkpoint and set of features; more would bury the tables."""
    keys = ("strength", "features")
    rows = group_by(sweep.rows, lambda row: tuple(map(any_result(row).settings.get, keys)))
    for row, *_ in rows.values():
        charts = list(details(row, sweep))
        yield Section(any_result(row).label(sweep.row_axes), charts, _best_regressor(row))


def _best_regressor(row: SweepRow) -> Result:
    favourites = (candidates.favourite(Task.REGRESS) for candidates in row.values())
    return min(favourites, key=lambda each: sum(each.outcome.validation_losses[Task.REGRESS]))


def _png(picture: RGBImage) -> bytes:
    png = io.BytesIO()
    Image.fromarray(picture).save(png, format="png")
    return png.getvalue()
