"""The report of an action-feedback sweep. It adds bars of uncertainty, and tubes on frames."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from PIL import Image

from vidoubt.arrays import XYXY
from vidoubt.boxes.detections import VARIANCES
from vidoubt.boxes.geometry import edge_bands
from vidoubt.report.charts import WIDTH, Chart, chart, legend, new_grid, new_panels
from vidoubt.report.job import Job
from vidoubt.report.page import Content
from vidoubt.report.sweep import group_by
from vidoubt.scores.uncertainty import UNCERTAINTIES
from vidoubt.studies.action_feedback.outcome import ActionOutcome
from vidoubt.studies.feedback.figures import trade_offs
from vidoubt.studies.feedback.report import loop_content
from vidoubt.studies.feedback.tables import SCORES, FeedbackSweep, number

_GROUP_WIDTH = 0.8
_MOST_JOBS = 6
_MOST_TUBES = 3
_TUBES_NOTE = (
    "The best tube, and up to two more from the host's threshold up. A band reaches two deviations "
    "to each side of a box's edges, and its colour is the label's entropy."
)


class ActionSweep(FeedbackSweep):
    ACCURACIES = ("map", "video_map_50", "video_map_20")
    ACCURACY_NOTE = "mAP is frame mAP. TP, FP and FN count boxes from the host's threshold up."
    HOST_GAINS = ("map", "video_map_50", "mbps")
    SENSOR_GAINS = ("sampled_map", *UNCERTAINTIES)

    @property
    def caption(self) -> str:
        outcomes = (each.outcome for each in self.results)
        flows = [each.flow for each in outcomes if isinstance(each, ActionOutcome) and each.flow]
        if len(set(flows)) > 1:
            flows = ["stored images without feedback or noise, and otherwise from DIS"]
        return super().caption + (f" Flow from {flows[0]}." if flows else "")

    @property
    def uncertainties(self) -> list[str]:
        return [*UNCERTAINTIES, *(f"{name}_auroc" for name in (*UNCERTAINTIES, "score"))]


def compose(name: str, jobs: Sequence[Job]) -> Content:
    sweep = ActionSweep(name, jobs)
    # Two values make no curve, and the bars show them better.
    axes = [a for a in sweep.numeric_axes() if len({r.settings[a] for r in sweep.results}) > 2]
    charts = [*trade_offs(sweep, axes), *_uncertainty_bars(sweep), *_tube_charts(sweep)]
    return loop_content(sweep, charts)


def _uncertainty_bars(sweep: FeedbackSweep) -> Iterator[Chart]:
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
        "is the part of the entropy that comes from the samples' disagreement."
    )
    yield chart("Label and box uncertainty", note, figure)


def _tube_charts(sweep: FeedbackSweep) -> Iterator[Chart]:
    """Draw the paper's figure 16 for each filmed video, with a row for each of the first jobs."""
    line = sweep.results[:_MOST_JOBS]
    jobs = {r.label(sweep.axes): r.outcome for r in line if isinstance(r.outcome, ActionOutcome)}
    for video in dict.fromkeys(name for each in jobs.values() for name in each.films):
        yield _tubes(video, {label: each for label, each in jobs.items() if video in each.films})


def _tubes(video: str, jobs: dict[str, ActionOutcome]) -> Chart:
    stills = [each.stills[each.stills["video"] == video] for each in jobs.values()]
    shown = [_best(each, video) for each in jobs.values()]
    most = max((rows["entropy"].max() for rows in shown if len(rows)), default=1)
    shade = ScalarMappable(Normalize(0, most), "plasma")
    columns, (width, height) = max(map(len, stills)), _image(stills[0]["jpeg"].iloc[0]).size
    row_height = min(0.9 * WIDTH / columns * height / width, 3) + 0.3
    figure, grid = new_grid(len(jobs), columns, height=len(jobs) * row_height)
    for panels, label, frames, tubes in zip(grid, jobs, stills, shown, strict=True):
        for panel in panels:
            panel.set_axis_off()
        for panel, frame, jpeg in zip(panels, frames["frame"], frames["jpeg"], strict=False):
            panel.imshow(_image(jpeg))
            panel.set_autoscale_on(False)
            _caption(panel, f"frame {frame}", 0.9)
            _draw(panel, tubes[tubes["frame"] == frame], shade)
        # Out of the layout, which would otherwise shrink the images to fit a long label.
        panels[0].text(0, 1.04, label, transform=panels[0].transAxes, in_layout=False)
        panels[-1].set_title(" ")
    figure.colorbar(shade, ax=figure.axes, label="entropy", aspect=10 * len(jobs), pad=0.01)
    return chart(f"Tubes in {video}", _TUBES_NOTE, figure)


def _best(outcome: ActionOutcome, video: str) -> pd.DataFrame:
    tubes = outcome.tubes[outcome.tubes["video"] == video]
    scores = tubes.groupby("tube")["score"].first().nlargest(_MOST_TUBES)
    least = min(outcome.metrics["host_threshold"] or 0, scores.max())
    return tubes[tubes["tube"].isin(scores.index[scores >= least])]


def _draw(panel: Axes, rows: pd.DataFrame, shade: ScalarMappable) -> None:
    boxes = rows[XYXY].to_numpy() - 0.5  # imshow puts whole numbers at pixel centres.
    bands = edge_bands(boxes, rows[VARIANCES].to_numpy())
    colours: Sequence[tuple[float, ...]] = list(
        map(tuple, shade.to_rgba(rows["entropy"].to_numpy()))
    )
    names = [
        f"{name} {score:.2f}" for name, score in zip(rows["class"], rows["score"], strict=True)
    ]
    for place, (box, (outer, inner), colour) in enumerate(zip(boxes, bands, colours, strict=True)):
        rings = (Path(np.vstack([ring, ring[:1]]), closed=True) for ring in (outer, inner[::-1]))
        panel.add_patch(PathPatch(Path.make_compound_path(*rings), fc=colour, alpha=0.6, lw=0))
        panel.add_patch(Rectangle(box[:2], *box[2:] - box[:2], fill=False, ec="white", lw=0.6))
        _caption(panel, names[place], 0.03 + 0.09 * place)


def _caption(panel: Axes, words: str, height: float) -> None:
    backing = {"fc": "black", "alpha": 0.6, "lw": 0, "pad": 1}
    text = panel.text(0.02, height, words, transform=panel.transAxes)
    text.set(color="white", fontsize=7, bbox=backing, in_layout=False)


def _image(jpeg: bytes) -> Image.Image:
    return Image.open(io.BytesIO(jpeg))
