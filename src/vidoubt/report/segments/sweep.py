"""A sweep's jobs, arranged as the paper's tables are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import multimode
from typing import NamedTuple

import numpy as np
import pandas as pd

from vidoubt.meta.model import Task
from vidoubt.report.job import Job
from vidoubt.report.segments.outcome import SegmentOutcome
from vidoubt.report.sweep import Finished, Sweep, group_by
from vidoubt.scores.calibration import calibration_scores, is_calibrated
from vidoubt.scores.meta import meta_scores
from vidoubt.scores.resampling import Estimate

# These leave rows and splits as they are, so validation losses can choose among their values.
_CHOOSABLE = ("cell_states", "history")


class Score(NamedTuple):
    key: str
    title: str
    task: Task
    scale: int
    decimals: int


SCORES = (
    Score("acc", "ACC %", Task.CLASSIFY, 100, 2),
    Score("auroc", "AUROC %", Task.CLASSIFY, 100, 2),
    Score("sigma", "σ", Task.REGRESS, 1, 3),
    Score("r2", "R² %", Task.REGRESS, 100, 2),
)
CALIBRATION_SCORES = (
    Score("ece", "ECE %", Task.CLASSIFY, 100, 2),
    Score("ece_raw", "ECE %, uncalibrated", Task.CLASSIFY, 100, 2),
    Score("aurc", "AURC %", Task.CLASSIFY, 100, 2),
    Score("interval_coverage", "interval coverage %", Task.REGRESS, 100, 1),
    Score("interval_width", "interval width", Task.REGRESS, 1, 3),
)
_ANSWERS = {
    Task.CLASSIFY: ["p_false_positive", "p_calibrated"],
    Task.REGRESS: ["predicted_iou", "iou_low", "iou_high"],
}


@dataclass(frozen=True, eq=False)
class Result(Finished[SegmentOutcome]):
    meta: str
    """Kept out of the settings."""


@dataclass(frozen=True)
class Candidates:
    """The results that share a table cell: they differ only in the `axes` to choose from."""

    results: Sequence[Result]
    axes: Sequence[str]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each split is tested with the candidate that its own validation rows prefer."""
        predictions = self.results[0].outcome.predictions.copy()
        split = predictions["split"].to_numpy()
        for task in Task:
            for name in predictions.columns.intersection(_ANSWERS[task]):
                offered = np.stack([each.outcome.predictions[name] for each in self.results])
                predictions[name] = offered[self._choices(task)[split], np.arange(len(split))]
        return predictions

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        rows = self.predictions
        return meta_scores(rows) | (calibration_scores(rows) if is_calibrated(rows) else {})

    @cached_property
    def gains(self) -> dict[str, Estimate]:
        plain = meta_scores(self.smallest.outcome.predictions)
        return {name: self.scores[name].minus(estimate) for name, estimate in plain.items()}

    @property
    def smallest(self) -> Result:
        # A `cell_states` of null means all of them.
        return min(
            self.results,
            key=lambda each: [float(each.settings[a].replace("null", "inf")) for a in self.axes],
        )

    def favourite(self, task: Task) -> Result:
        """The candidate that most splits chose."""
        return self.results[min(multimode(self._choices(task).tolist()))]

    def _choices(self, task: Task) -> np.ndarray:
        return np.argmin([each.outcome.validation_losses[task] for each in self.results], axis=0)


class SegmentSweep(Sweep):
    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        super().__init__(name, jobs)
        self.axes = [axis for axis in self.axes if axis != "meta"]
        self.choice_axes = [axis for axis in _CHOOSABLE if axis in self.axes]
        self.row_axes = [axis for axis in self.axes if axis not in _CHOOSABLE]
        self.results = [
            Result(self.settings(job), job.outcome, job.meta)
            for job in jobs
            if isinstance(job.outcome, SegmentOutcome)
        ]
        self.metas = list(dict.fromkeys(result.meta for result in self.results))
        rows = group_by(self.results, lambda each: tuple(map(each.settings.get, self.row_axes)))
        self.rows = [
            {
                meta: Candidates(results, self.choice_axes)
                for meta, results in group_by(row, lambda each: each.meta).items()
            }
            for row in rows.values()
        ]
        """For each combination of the row axes' values, the candidates of each meta model."""

    @property
    def is_calibrated(self) -> bool:
        return all(is_calibrated(each.outcome.predictions) for each in self.results)

    @property
    def provenance(self) -> str:
        """The data and the split, which every table of scores names."""
        return " ".join([self.source, *dict.fromkeys(each.outcome.split for each in self.results)])


def any_result(row: dict[str, Candidates]) -> Result:
    """Stands for its row in all that the meta model does not change."""
    return next(iter(row.values())).results[0]
