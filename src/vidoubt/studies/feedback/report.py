"""What a closed-loop study shows: a sweep's report, and a job's media in wandb."""

from collections.abc import Sequence
from typing import Any

from vidoubt.camera.film import APART_KEY, KEY
from vidoubt.report.charts import Chart
from vidoubt.report.grid import grids
from vidoubt.report.job import Job
from vidoubt.report.page import Content
from vidoubt.studies.feedback.figures import charts
from vidoubt.studies.feedback.outcome import LoopOutcome
from vidoubt.studies.feedback.tables import SCORES, FeedbackSweep, sweep_tables

_MOST_FILMED = 3


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = FeedbackSweep(name, jobs)
    return loop_content(sweep, list(charts(sweep)))


def loop_content(sweep: FeedbackSweep, charts: Sequence[Chart]) -> Content:
    """Add the tables, any heat map and the videos to a study's own charts."""
    # Of each line, the last job shows the most feedback; after a search, the first is the winner.
    shown = (line[0 if sweep.is_sampled else -1] for line in sweep.lines(sweep.compared).values())
    filmed = [result for result in shown if result.outcome.films][:_MOST_FILMED]
    key = KEY | (APART_KEY if sweep.has_apart else {})
    main, *tables = sweep_tables(sweep)
    for grid in grids(sweep, sweep.results, [SCORES[key] for key in sweep.headlines]):
        tables, charts = [grid.table(sweep.caption), *tables], [grid.chart(), *charts]
    return Content(
        scores=[SCORES[key] for key in sweep.defined(*sweep.ACCURACIES, "mbps")],
        caption=sweep.caption,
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


def media(outcome: LoopOutcome) -> dict[str, Any]:
    """Make a job's curves over time and its videos for wandb, which is slow to import."""
    import wandb

    from vidoubt.report.media import films, table, thinned

    timeline = thinned(outcome.timeline)
    return {
        **{
            f"over_time/{name}": wandb.plot.line(table(timeline), "frame", name, "video", name)
            for name in ("entropy", "mbps")
        },
        **films(outcome.films),
    }
