"""Write a sweep's tables and its self-contained HTML page."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from vidoubt.report.charts import STYLE, Chart
from vidoubt.report.folders import PAGE, RESULTS, replacing_report, table_files
from vidoubt.report.job import Job
from vidoubt.report.sweep import Sweep
from vidoubt.report.tables import Row, Score, Table, to_frame, to_latex, write_csv
from vidoubt.store.formats import write_whole


@dataclass(frozen=True, kw_only=True)
class Content:
    sweep: Sweep
    provenance: str
    """What every table of scores must say of its data and method."""
    tables: list[Table]
    """The main one first."""
    charts: dict[str, Chart] = field(default_factory=dict)
    """All of them, by a name that needs no context."""
    films: dict[str, Path] = field(default_factory=dict)
    template: str = "page.html.jinja"
    """That one, or one that extends it."""
    variables: dict[str, Any] = field(default_factory=dict)


def plain_content(name: str, jobs: Sequence[Job]) -> Content:
    """Make the default report of any study: each setting's scores, pooled over seeds."""
    sweep = Sweep(name, jobs)
    results, scores = sweep.pooled(), [Score(key, key, 1, 4) for key in sweep.metric_names]
    note = sweep.source
    if any(len(result.seeds) > 1 for result in results):
        note = f"{note} Scores are means over seeds, and ± is their standard error.".strip()
    table = Table(
        name="table",
        title="Scores",
        note=note,
        label_heads=sweep.axes,
        number_heads=[score.title for score in scores],
        rows=[
            Row(list(each.settings.values()), [s.number(each.over_seeds(s.key)) for s in scores])
            for each in results
        ],
    )
    return Content(sweep=sweep, provenance=note, tables=[table])


class Report(NamedTuple):
    path: Path
    results: pd.DataFrame
    content: Content


def write_report(
    name: str, jobs: Sequence[Job], folder: Path, compose: Callable[[str, Sequence[Job]], Content]
) -> Report:
    """The jobs are of one study, and at least one has an outcome."""
    results = pd.DataFrame(
        {**job.overrides, **(job.outcome.metrics if job.outcome else {"error": job.error})}
        for job in jobs
    )
    with matplotlib.rc_context(STYLE):
        content = compose(name, jobs)
    tables = table_files(table.name for table in content.tables)
    with replacing_report(folder, [RESULTS, *tables, PAGE]) as workplace:
        write_csv(results, workplace / RESULTS)
        for table in content.tables:
            write_csv(to_frame(table), workplace / f"{table.name}.csv")
            write_whole(workplace / f"{table.name}.tex", to_latex(table).encode())
        write_whole(workplace / PAGE, _render(content).encode())
    return Report(folder / PAGE, results, content)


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
