"""Write a sweep's tables and its self-contained HTML page."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.colors import to_hex
from PIL import Image

from vidoubt.arrays import Picture
from vidoubt.meta.model import Task
from vidoubt.report import figures
from vidoubt.report.export import to_frame, to_latex, write_csv
from vidoubt.report.overlays import IOU_COLOURS, case_pictures, palette
from vidoubt.report.sweep import Candidates, Result, Sweep, any_result, group_by
from vidoubt.report.tables import Table, sweep_tables


class Chart(NamedTuple):
    title: str
    note: str
    png: bytes


class Section(NamedTuple):
    """One row of the table, looked at closely."""

    label: str
    charts: list[Chart]
    shown: Result
    """The job whose frames are shown."""


class Report(NamedTuple):
    path: Path
    results: pd.DataFrame
    tables: list[Table]
    curves: list[Chart]
    sections: list[Section]


def write_report(sweep: Sweep, folder: Path) -> Report:
    results = pd.DataFrame(
        {**job.overrides, **(job.outcome.metrics if job.outcome else {"error": job.error})}
        for job in sweep.jobs
    )
    write_csv(results, folder / "results.csv")
    tables = sweep_tables(sweep)
    for table in tables:
        write_csv(to_frame(table), folder / f"{table.name}.csv")
        (folder / f"{table.name}.tex").write_text(to_latex(table), encoding="utf-8")
    with matplotlib.rc_context(figures.STYLE):
        curves = [_chart(plot) for plot in figures.curves(sweep)]
        report = Report(folder / "report.html", results, tables, curves, list(_sections(sweep)))
    report.path.write_text(_render(sweep, report), encoding="utf-8")
    return report


def _sections(sweep: Sweep) -> Iterator[Section]:
    """The first row of each checkpoint; one for every row would bury the tables."""
    rows = group_by(sweep.rows, lambda row: any_result(row).settings.get("strength"))
    for row, *_ in rows.values():
        charts = [_chart(plot) for plot in figures.details(row, sweep)]
        yield Section(any_result(row).label(sweep.row_axes), charts, _best_regressor(row))


def _best_regressor(row: dict[str, Candidates]) -> Result:
    favourites = (candidates.favourite(Task.REGRESS) for candidates in row.values())
    return min(favourites, key=lambda each: sum(each.outcome.validation_losses[Task.REGRESS]))


def _chart(plot: figures.Plot) -> Chart:
    png = io.BytesIO()
    plot.figure.savefig(png, format="png")
    return Chart(plot.title, plot.note, png.getvalue())


def _render(sweep: Sweep, report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("vidoubt.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(png=_png, address=_address, colour=lambda rgb: to_hex(rgb / 255))
    return environment.get_template("page.html.jinja").render(
        sweep=sweep,
        report=report,
        case_pictures=case_pictures,
        palette=palette,
        iou_scale=", ".join(map(to_hex, IOU_COLOURS(np.linspace(0, 1, 9)))),
    )


def _png(picture: Picture) -> bytes:
    png = io.BytesIO()
    Image.fromarray(picture).save(png, format="png")
    return png.getvalue()


def _address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
