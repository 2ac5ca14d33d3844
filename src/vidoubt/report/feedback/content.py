"""The content of a feedback report."""

from collections.abc import Sequence

from vidoubt.boxes.colours import APART_KEY, KEY
from vidoubt.report.charts import Chart
from vidoubt.report.content import Content
from vidoubt.report.feedback import figures
from vidoubt.report.feedback.bars import uncertainty_bars
from vidoubt.report.feedback.sweep import SCORES, ActionSweep, FeedbackSweep
from vidoubt.report.feedback.tables import sweep_tables
from vidoubt.report.feedback.tubes import tube_charts
from vidoubt.report.grid import Grid
from vidoubt.report.job import Job

_MOST_FILMED = 3


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = FeedbackSweep(name, jobs)
    return _content(sweep, list(figures.charts(sweep)))


def compose_actions(name: str, jobs: Sequence[Job]) -> Content:
    sweep = ActionSweep(name, jobs)
    # Two values make no curve, and the bars show them better.
    axes = [a for a in sweep.numeric_axes() if len({r.settings[a] for r in sweep.results}) > 2]
    charts = [*figures.trade_offs(sweep, axes), *uncertainty_bars(sweep), *tube_charts(sweep)]
    return _content(sweep, charts)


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
