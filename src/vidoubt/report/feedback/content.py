"""The content of a feedback report."""

from collections.abc import Sequence

from vidoubt.boxes.colours import KEY
from vidoubt.report.content import Content
from vidoubt.report.feedback import figures
from vidoubt.report.feedback.sweep import FeedbackSweep
from vidoubt.report.feedback.tables import sweep_tables
from vidoubt.report.job import Job

_MOST_FILMED = 3


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = FeedbackSweep(name, jobs)
    charts = list(figures.charts(sweep))
    # The last job of each line shows the most; one for every job would bury the tables.
    filmed = [line[-1] for line in sweep.lines(sweep.compared).values() if line[-1].outcome.films]
    filmed = filmed[:_MOST_FILMED]
    return Content(
        sweep=sweep,
        provenance=sweep.provenance,
        tables=sweep_tables(sweep),
        charts={chart.title: chart for chart in charts},
        films={
            f"{video} {result.label(sweep.axes)}".strip(): path
            for result in filmed
            for video, path in result.outcome.films.items()
        },
        template="feedback.html.jinja",
        variables={"charts": charts, "filmed": filmed, "key": KEY.items()},
    )
