"""The figures of a closed-loop report: accuracy against bandwidth, along a key, and in time."""

from collections.abc import Iterator, Sequence

import numpy as np

from vidoubt.report.charts import Chart, chart, legend, new_panels
from vidoubt.report.sweep import group_by
from vidoubt.studies.feedback.tables import SCORES, FeedbackSweep, Result, number

_MARKERS = "osD^vP*X"
_MOST_TIMELINES = 4
_MOST_VIDEOS = 4
_SMOOTHING = 15


def charts(sweep: FeedbackSweep) -> Iterator[Chart]:
    yield from trade_offs(sweep, sweep.numeric_axes())
    for label, line in list(sweep.lines(sweep.compared).items())[:_MOST_TIMELINES]:
        yield _over_time(line, sweep.compared, label)


def trade_offs(sweep: FeedbackSweep, axes: Sequence[str]) -> Iterator[Chart]:
    """Plot accuracy against bandwidth, and against each of these numeric `axes`."""
    bandwidths = {each.outcome.metrics["mbps"] for each in sweep.results}
    if (accuracies := sweep.defined(*sweep.ACCURACIES[:2])) and len(bandwidths) > 1:
        yield _against_bandwidth(sweep, accuracies)
    for axis in axes:
        yield _curves(sweep, axis, "Scores", [["map"], ["fn"], ["fp"], ["mbps"]])
        kinds = [[f"{name}_tp", f"{name}_fp"] for name in ("entropy", "box_sigma")]
        yield _curves(sweep, axis, "Uncertainty", [["entropy"], *kinds, ["entropy_auroc"]])


def _against_bandwidth(sweep: FeedbackSweep, keys: Sequence[str]) -> Chart:
    """Give each line of comparison a marker. Within it, a policy's jobs make one curve."""
    figure, panels = new_panels(len(keys), height=3.8)
    is_policy_swept = len({each.outcome.policy for each in sweep.results}) > 1

    def kind(result: Result) -> str:
        return result.outcome.policy if is_policy_swept else result.label(sweep.compared)

    kinds = list(group_by(sweep.results, kind))
    for index, (shared, line) in enumerate(sweep.lines(sweep.compared).items()):
        for name, curve in group_by(line, kind).items():
            curve.sort(key=lambda each: each.summary("mbps").value)
            for panel, key in zip(panels, keys, strict=True):
                panel.plot(
                    *([number(each, axis).value for each in curve] for axis in ("mbps", key)),
                    _MARKERS[index % len(_MARKERS)] + "-" * (len(curve) > 1),
                    color=f"C{kinds.index(name)}",
                    alpha=0.8,
                    label=", ".join(filter(None, [shared, name])),
                )
                panel.set(xlabel="Mbps", ylabel=SCORES[key].title)
    legend(figure, panels[0])
    note = (
        "Test scores: up and to the left is better. The table of changes says which differences "
        "are clear."
    )
    return chart("Accuracy against bandwidth", note, figure)


def _curves(sweep: FeedbackSweep, axis: str, title: str, groups: list[list[str]]) -> Chart:
    """Give each group of scores a panel. A pair is one score of true and of false detections."""
    groups = [keys for group in groups if (keys := sweep.defined(*group))] or [["mbps"]]
    figure, panels = new_panels(len(groups), height=3)
    for panel, keys in zip(panels, groups, strict=True):
        for colour, (label, line) in enumerate(sweep.lines([axis]).items()):
            line = sorted(line, key=lambda each: float(each.settings[axis]))
            x = [float(each.settings[axis]) for each in line]
            for key, dashes in zip(keys, ("-", "--"), strict=False):
                numbers = [number(each, key) for each in line]
                values = [each.value for each in numbers]
                name = label if key == keys[0] else ""
                panel.plot(x, values, f".{dashes}", color=f"C{colour}", label=name)
                low, high = np.array(values) + np.outer([-1, 1], [n.deviation for n in numbers])
                panel.fill_between(x, low, high, color=f"C{colour}", alpha=0.1, linewidth=0)
        dashed = " and FP (dashed)" if len(keys) > 1 else ""
        panel.set(xlabel=axis, title=SCORES[keys[0]].title + dashed)
    legend(figure, panels[0])
    note = "Bands reach one standard error to each side. That of a paired change is smaller."
    return chart(f"{title} against {axis}", note, figure)


def _over_time(line: Sequence[Result], keys: Sequence[str], label: str) -> Chart:
    videos = line[0].outcome.timeline["video"].unique()[:_MOST_VIDEOS]
    figure, panels = new_panels(len(videos), height=2.8)
    for panel, video in zip(panels, videos, strict=True):
        for result in line:
            rows = result.outcome.timeline[result.outcome.timeline["video"] == video]
            smooth = rows["entropy"].rolling(_SMOOTHING, min_periods=1, center=True).mean()
            panel.plot(rows["frame"], smooth, linewidth=1, label=result.label(keys))
        panel.set(title=video, xlabel="frame")
    panels[0].set(ylabel="entropy")
    legend(figure, panels[0])
    note = (
        f"The mean entropy of detections from the host's threshold up, over {_SMOOTHING} frames. "
        "A line breaks where nothing is detected."
    )
    return chart("Uncertainty over time" + (f" ({label})" if label else ""), note, figure)
