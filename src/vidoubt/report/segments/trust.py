"""The plot of how far a meta model's probabilities and intervals can be trusted."""

from matplotlib.axes import Axes

from vidoubt.meta.model import Task
from vidoubt.report.charts import Chart, chart, new_panels
from vidoubt.report.segments.sweep import Result
from vidoubt.scores.calibration import COVERAGE, interval_points, reliability_points, risk_points

_FEWEST_IN_A_POINT = 10


def trust_chart(results: dict[Task, dict[str, Result]]) -> Chart:
    figure, (reliability, risk, intervals) = new_panels(3, height=3.6)
    for label, result in results[Task.CLASSIFY].items():
        points = reliability_points(result.outcome.predictions)
        points = points[points["segments"] >= _FEWEST_IN_A_POINT]
        reliability.plot(points["probability"], points["share_false"], marker=".")
        risk.plot(*risk_points(result.outcome.predictions).to_numpy().T, label=label)
    for index, result in enumerate(results[Task.REGRESS].values()):
        points = interval_points(result.outcome.predictions)
        points = points[points["segments"] >= _FEWEST_IN_A_POINT]
        for name, line in (("coverage", "-"), ("width", "--")):
            label = "" if index else name
            intervals.plot(points["predicted_iou"], points[name], f"C{index}.{line}", label=label)

    _aim(reliability, 0, 1)
    _aim(intervals, COVERAGE, COVERAGE)
    reliability.set(
        title="Calibration", xlabel="probability of IoU = 0", ylabel="share with IoU = 0"
    )
    risk.set(
        title="Risk against coverage",
        xlabel="share of segments kept, safest first",
        ylabel="share of those with IoU = 0",
    )
    intervals.set(title=f"{COVERAGE:.0%} intervals", xlabel="predicted IoU", ylim=(0, 1.03))
    risk.legend(loc="upper left")
    intervals.legend(loc="lower center", ncols=2)
    note = (
        "Test segments, after calibration. The dotted lines are the aim. Points with under "
        f"{_FEWEST_IN_A_POINT} segments are left out."
    )
    return chart("Probabilities and intervals", note, figure)


def _aim(panel: Axes, left: float, right: float) -> None:
    panel.plot([0, 1], [left, right], color="grey", linestyle=":", linewidth=1)
