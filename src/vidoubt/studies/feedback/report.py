"""The content of a feedback report."""

from collections.abc import Sequence

from vidoubt.camera.film import APART_KEY, KEY
from vidoubt.report.charts import Chart
from vidoubt.report.grid import Grid
from vidoubt.report.job import Job
from vidoubt.report.page import Content
from vidoubt.studies.action_feedback.figures import tube_charts, uncertainty_bars
from vidoubt.studies.feedback.figures import charts, trade_offs
from vidoubt.studies.feedback.tables import SCORES, ActionSweep, FeedbackSweep, sweep_tables

_MOST_FILMED = 3


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = FeedbackSweep(name, jobs)
    return _content(sweep, list(charts(sweep)))


def compose_actions(name: str, jobs: Sequence[Job]) -> Content:
    sweep = ActionSweep(name, jobs)
    # Two values make no curve, and the bars show them better.
    axes = [a for a in sweep.numeric_axes() if len({r.settings[a] for r in sweep.results}) > 2]
    return _content(
        sweep, [*trade_offs(sweep, axes), *uncertainty_bars(sweep), *tube_charts(sweep)]
    )


def _content(sweep: FeedbackSweep, charts: Sequence[Chart]) -> Content:
    # The last job of each line shows the most; one for every job would bury the tables.
    filmed = [line[-1] for line in sweep.lines(sweep.compared).values() if line[-1].outcome.films]
    filmed = filmed[:_MOST_FILMED]
    key = KEY | (APART_KEY if sweep.has_apart else {})
    main, *tables = sweep_tables(sweep)
    if len(sweep.axes) > 1:
        grid = Grid(sweep.results, sweep.axes, [SCORES[key] for key in sweep.headlines])
        tables, charts = [grid.table(sweep.provenance), *tables], [grid.chart(), *charts]
    return Content(
        sweep=sweep,
        provenance=sweep.provenance,
        tables=[main, *tables],
        charts={chart.title: chart for chart in charts},
        films={
            f"{video} {result.label(sweep.axes)}".strip(): path
            for result in filmed
            for video, path in result.outcome.films.items()
        },
        template="feedback.html.jinja",
        variables={"charts": charts, "filmed": filmed, "key": key.items()},
    )
