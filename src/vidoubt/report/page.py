"""Write a sweep's report: `results.csv`, each table as CSV and LaTeX, and one HTML page."""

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
from vidoubt.report.search import Search, find_search
from vidoubt.report.sweep import Sweep
from vidoubt.report.tables import Row, Score, Table, to_frame, to_latex, write_csv
from vidoubt.store.formats import write_whole


@dataclass(frozen=True, kw_only=True)
class Content:
    """What a study's `report` returns. The page adds the failed jobs and any search.

    Attributes:
        tables: The main one first.
        charts: By a name that needs no context. The default template shows them all.
        scores: The main test scores, which are shown beside the winner of a search.
        caption: What the tables' notes say of the data and the ±. The terminal says it once.
        films: Videos for wandb, by caption.
        template: The name of one of vidoubt's templates, or the path of one that extends
            `page.html.jinja`. It is given `content` and the `variables`.
    """

    tables: list[Table]
    charts: dict[str, Chart] = field(default_factory=dict)
    scores: Sequence[Score] = ()
    caption: str = ""
    films: dict[str, Path] = field(default_factory=dict)
    template: str | Path = "page.html.jinja"
    variables: dict[str, Any] = field(default_factory=dict)


Compose = Callable[[str, Sequence[Job]], Content]
"""A study's `report`, which takes the sweep's name and its jobs."""


class Report(NamedTuple):
    """A report that has been written. Its `tables` and `charts` begin with the search's."""

    path: Path
    sweep: Sweep
    results: pd.DataFrame
    content: Content
    search: Search | None
    tables: list[Table]
    charts: dict[str, Chart]


def plain_content(name: str, jobs: Sequence[Job]) -> Content:
    """Make the default report of any study: each setting's scores, pooled over seeds.

    Example:
        >>> from vidoubt.report.job import Outcome
        >>> outcomes = {seed: Outcome(metrics={"loss": float(seed)}) for seed in "13"}
        >>> jobs = [
        ...     Job(launch="now", data="", overrides={"seed": seed}, outcome=outcome)
        ...     for seed, outcome in outcomes.items()
        ... ]
        >>> plain_content("mine", jobs).tables[0].rows[0].numbers[0].text()
        '2.0 ± 1.0'
    """
    sweep = Sweep(name, jobs)
    results, scores = sweep.pooled(), [sweep.plain_score(key) for key in sweep.metric_names]
    caption = sweep.data_note
    if any(len(result.seeds) > 1 for result in results):
        caption = f"{caption} Scores are means over seeds, and ± is their standard error.".strip()
    table = Table(
        name="table",
        title="Scores",
        note=caption,
        label_heads=sweep.axes,
        number_heads=[score.title for score in scores],
        rows=[
            Row(list(each.settings.values()), [s.number(each.over_seeds(s.key)) for s in scores])
            for each in results
        ],
    )
    test = [score for score in scores if not score.key.startswith("val_")]
    return Content(tables=[table], scores=test, caption=caption)


def write_report(name: str, jobs: Sequence[Job], folder: Path, compose: Compose) -> Report:
    """Write the report of one study's jobs, of which at least one has an outcome."""
    results = pd.DataFrame(map(_result_row, jobs))
    sweep = Sweep(name, jobs)
    search = find_search(sweep)
    with matplotlib.rc_context(STYLE):
        content = compose(name, search.detailed_jobs if search else jobs)
        search_charts = list(search.charts(content.scores)) if search else []
    search_tables = search.tables(content.scores, content.caption) if search else []
    page = _render(
        content,
        sweep=sweep,
        search=search,
        search_tables=search_tables,
        search_charts=search_charts,
    )
    tables = [*search_tables, *content.tables]
    names = [RESULTS, *table_files(table.name for table in tables), PAGE]
    earlier = {name for job in jobs if job.outcome for name in job.outcome.REPORT_TABLES}
    with replacing_report(folder, names, earlier) as temporary:
        write_csv(results, temporary / RESULTS)
        for table in tables:
            write_csv(to_frame(table), temporary / f"{table.name}.csv")
            write_whole(temporary / f"{table.name}.tex", to_latex(table).encode())
        write_whole(temporary / PAGE, page.encode())
    charts = {chart.title: chart for chart in search_charts} | content.charts
    return Report(folder / PAGE, sweep, results, content, search, tables, charts)


def _result_row(job: Job) -> dict[str, Any]:
    """A job's overrides, then its scores. A score named as a key does not replace that key."""
    scores = job.outcome.metrics if job.outcome else {"error": job.error}
    named = {f"metrics.{k}" if k in job.overrides else k: value for k, value in scores.items()}
    return {**job.overrides, **named}


def _render(content: Content, **variables: Any) -> str:
    environment = Environment(
        loader=PackageLoader("vidoubt.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["address"] = _data_url
    if isinstance(content.template, Path):
        template = environment.from_string(content.template.read_text("utf-8"))
    else:
        template = environment.get_template(content.template)
    return template.render(content=content, **variables, **content.variables)


def _data_url(content: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
