"""Label and box uncertainty, by where it was sampled: the paper's figures 15 and 17."""

from collections.abc import Iterator

import numpy as np

from vidoubt.report.charts import Chart, chart, legend, new_panels
from vidoubt.report.feedback.sweep import SCORES, FeedbackSweep, number
from vidoubt.report.sweep import group_by
from vidoubt.scores.uncertainty import UNCERTAINTIES

_GROUP_WIDTH = 0.8


def uncertainty_bars(sweep: FeedbackSweep) -> Iterator[Chart]:
    keys, sampling = sweep.defined(*UNCERTAINTIES), sweep.sampling_axes
    if not (keys and sampling):
        return
    groups = list(sweep.lines(sampling))
    others = [axis for axis in sweep.axes if axis not in sampling]
    kinds = group_by(sweep.results, lambda each: each.label(sampling))
    width = _GROUP_WIDTH / len(kinds)
    figure, panels = new_panels(len(keys), height=1.2 + 0.25 * len(sweep.results))
    for panel, key in zip(panels, keys, strict=True):
        for index, (kind, results) in enumerate(kinds.items()):
            places = np.array([groups.index(each.label(others)) for each in results])
            numbers = [number(each, key) for each in results]
            panel.barh(
                places + (index + 0.5) * width - _GROUP_WIDTH / 2,
                [each.value for each in numbers],
                width,
                xerr=[each.interval[1] - each.value for each in numbers],
                error_kw={"elinewidth": 0.8},
                label=kind,
            )
        panel.set_yticks(range(len(groups)), groups if panel is panels[0] else [])
        panel.set(title=SCORES[key].title, xlim=(0, None))
        panel.invert_yaxis()
    legend(figure, panels[0])
    note = (
        "Means over the detections from the host's threshold up, with 95% intervals. Information "
        "is the part of the entropy that comes from the trials' disagreement."
    )
    yield chart("Label and box uncertainty", note, figure)
