"""The figures of a segment-quality report: curves along a key, and details of one setting."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from vidoubt.arrays import RGBImage
from vidoubt.meta.model import Task
from vidoubt.report.charts import Chart, chart, new_panels
from vidoubt.report.colours import paint_iou, palette
from vidoubt.report.sweep import group_by
from vidoubt.report.tables import Score
from vidoubt.scores.meta import (
    COVERAGE,
    interval_points,
    reliability_points,
    risk_points,
    roc_points,
)
from vidoubt.studies.segment_quality.outcome import Case
from vidoubt.studies.segment_quality.sweep import SCORES, Result, SegmentSweep, SweepRow, meta_of

_FEWEST_IN_A_POINT = 10
_MOST_CURVES = 3
_MOST_LEVEL_LABELS = 9


def case_images(case: Case, classes: Sequence[str]) -> dict[str, RGBImage]:
    """Colour a frame's four maps, by title."""
    colours = palette(classes)
    return {
        "prediction": colours[case.prediction],
        "truth": colours[case.truth],
        "true IoU": paint_iou(case.true_iou),
        "predicted IoU": paint_iou(case.predicted_iou),
    }


def curves(sweep: SegmentSweep) -> Iterator[Chart]:
    """Plot every score against one swept key, for each setting of the others.

    Where those would be many, the heat map says more. A search plots its own objective instead.
    """
    along = next(iter(sweep.choice_axes or [a for a in sweep.row_axes if a != "strength"]), None)
    others = [axis for axis in sweep.axes if axis not in (along, sweep.meta_axis)]
    groups = group_by(sweep.results, lambda each: each.label(others))
    if along is None or sweep.is_sampled or len(groups) > _MOST_CURVES:
        return
    values = list(dict.fromkeys(result.settings[along] for result in sweep.results))
    numbers = pd.to_numeric(pd.Series(values, index=values), errors="coerce")
    is_numeric = bool(numbers.notna().all())
    place = numbers if is_numeric else pd.Series(range(len(values)), index=values)
    for label, results in groups.items():
        figure, panels = new_panels(len(SCORES), height=2.8 if is_numeric else 3.4)
        for panel, score in zip(panels, SCORES, strict=True):
            for meta, line in group_by(results, meta_of).items():
                line.sort(key=lambda each: place[each.settings[along]])
                x = np.array([place[each.settings[along]] for each in line], dtype=float)
                _series(panel, score, x, line, sweep.metas.index(meta), is_numeric)
            panel.set(title=score.title, xlabel=along)
            slant: dict[str, Any] = {} if is_numeric else {"rotation": 45, "ha": "right"}
            panel.set_xticks(place.to_numpy(), values, **slant)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
        title = f"Scores against {along}" + (f" ({label})" if label else "")
        yield chart(title, "Test scores, one standard error to each side.", figure)


def _series(
    panel: Axes, score: Score, x: np.ndarray, line: Sequence[Result], colour: int, is_numeric: bool
) -> None:
    y, spread = np.array([score.number(each.summary(score.key))[:2] for each in line]).T
    style: dict[str, Any] = {"color": f"C{colour}", "label": meta_of(line[0]), "marker": "."}
    if is_numeric:
        panel.plot(x, y, **style)
        panel.fill_between(x, y - spread, y + spread, color=f"C{colour}", alpha=0.12, linewidth=0)
    else:
        panel.errorbar(x + 0.12 * colour - 0.18, y, spread, linestyle="", linewidth=1, **style)


def details(row: SweepRow, sweep: SegmentSweep) -> Iterator[Chart]:
    """Plot each meta model's test predictions for one seed, in its most chosen setting."""

    def favourites(task: Task) -> dict[str, Result]:
        chosen = [candidates.favourite(task) for candidates in row.values()]
        return {
            ", ".join(filter(None, [meta_of(r), r.label(sweep.choice_axes)])): r for r in chosen
        }

    yield _roc(favourites(Task.CLASSIFY))
    yield _scatter(favourites(Task.REGRESS))
    both = {task: favourites(task) for task in Task}
    if sweep.is_calibrated:
        yield _calibration(both)
    yield _importance(both)


def _roc(results: dict[str, Result]) -> Chart:
    figure, (whole, corner) = new_panels(2, height=3.6)
    for label, result in results.items():
        points = roc_points(result.outcome.predictions).to_numpy().T
        for panel in (whole, corner):
            panel.plot(*points, label=label, linewidth=1.2)
            panel.set(xlabel="share of good segments flagged", ylabel="share of IoU = 0 found")
    whole.plot([0, 1], [0, 1], color="grey", linestyle=":", linewidth=1)
    whole.legend(loc="lower right")
    corner.set(xlim=(0, 0.1), title="at few false alarms")
    return chart("ROC", "Finding segments with IoU = 0, over all test rows.", figure)


def _scatter(results: dict[str, Result]) -> Chart:
    figure, panels = new_panels(len(results), height=3)
    for panel, (label, result) in zip(panels, results.items(), strict=True):
        rows = result.outcome.predictions
        panel.hist2d(
            rows["iou"], rows[Task.REGRESS.value], bins=40, range=[(0, 1), (0, 1)], norm=LogNorm()
        )
        panel.plot([0, 1], [0, 1], color="crimson", linewidth=0.8)
        panel.set(title=label, xlabel="true IoU", ylabel="predicted IoU", aspect="equal")
    note = "Test segments; brighter cells hold more of them, on a log scale."
    return chart("Predicted against true IoU", note, figure)


def _calibration(results: dict[Task, dict[str, Result]]) -> Chart:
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


def _importance(results: dict[Task, dict[str, Result]]) -> Chart:
    figure, panels = new_panels(len(results), height=3.6)
    losses = {Task.CLASSIFY: "rise in log loss", Task.REGRESS: "rise in squared error"}
    titles = {Task.CLASSIFY: "IoU = 0 or not", Task.REGRESS: "IoU"}
    for panel, (task, chosen) in zip(panels, results.items(), strict=True):
        rises = pd.DataFrame({label: r.outcome.importance[task] for label, r in chosen.items()})
        rises = rises.loc[rises.mean(axis=1).sort_values(ascending=False).index]
        rises.plot.bar(ax=panel, title=titles[task], ylabel=losses[task], rot=0, width=0.8)
        panel.tick_params("x", labelrotation=0 if len(rises) <= _MOST_LEVEL_LABELS else 90)
        panel.legend(loc="upper right")
    note = (
        "The harm done by shuffling one family of metrics among the test rows: size S, entropy E, "
        "variation ratio V, margin M, class probabilities P, cell-state stability C1 onwards, "
        "neighbours N, the class's other segments (kin), and the frames seen before (hindsight)."
    )
    return chart("Feature importance", note, figure)
