"""Write a sweep's tables and its self-contained HTML page."""

import base64
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from vidoubt.report.charts import STYLE
from vidoubt.report.content import Content
from vidoubt.report.export import to_frame, to_latex, write_csv
from vidoubt.report.job import Job
from vidoubt.store.formats import write_whole

_COMPOSERS = {
    "segment_quality": "vidoubt.report.segments.content.compose",
    "feedback": "vidoubt.report.feedback.content.compose",
    "action_feedback": "vidoubt.report.feedback.content.compose_actions",
}
_OPTIONAL_TABLES = (
    *("gains", "features", "calibration", "baselines", "network"),
    *("gains_over_none", "uncertainty", "cost"),
)


class Report(NamedTuple):
    path: Path
    results: pd.DataFrame
    content: Content


def write_report(name: str, jobs: Sequence[Job], folder: Path) -> Report:
    """The jobs are of one study, and at least one has an outcome."""
    results = pd.DataFrame(
        {**job.overrides, **(job.outcome.metrics if job.outcome else {"error": job.error})}
        for job in jobs
    )
    write_csv(results, folder / "results.csv")
    with matplotlib.rc_context(STYLE):
        content: Content = pkgutil.resolve_name(_COMPOSERS[jobs[0].study])(name, jobs)
    if (folder / "report.html").exists():
        _remove_tables(folder, but={table.name for table in content.tables})
    for table in content.tables:
        write_csv(to_frame(table), folder / f"{table.name}.csv")
        write_whole(folder / f"{table.name}.tex", to_latex(table).encode())
    path = folder / "report.html"
    write_whole(path, _render(content).encode())
    return Report(path, results, content)


def _remove_tables(folder: Path, but: set[str]) -> None:
    """Those of an earlier report would pass for this one's."""
    for name in set(_OPTIONAL_TABLES) - but:
        for suffix in (".csv", ".tex"):
            (folder / name).with_suffix(suffix).unlink(missing_ok=True)


def _render(content: Content) -> str:
    environment = Environment(
        loader=PackageLoader("vidoubt.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["address"] = _address
    template = environment.get_template(content.template)
    return template.render(sweep=content.sweep, tables=content.tables, **content.variables)


def _address(content: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
