"""A segment-quality sweep, arranged as in the paper: a column for each meta model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import multimode

import numpy as np

from vidoubt.meta.model import Task
from vidoubt.meta.splits import STRETCHES
from vidoubt.report.job import Job
from vidoubt.report.sweep import Pooled, Sweep, error_note, group_by
from vidoubt.report.tables import Score
from vidoubt.scores.meta import is_calibrated
from vidoubt.studies.segment_quality.outcome import Predictions, SegmentOutcome

# These leave rows and splits as they are, so validation losses can choose among their values.
_CHOOSABLE = ("cell_states", "history")


@dataclass(frozen=True)
class MetaScore(Score):
    task: Task = field(kw_only=True)


SCORES = (
    MetaScore("acc", "ACC %", 100, 2, is_rate=True, task=Task.CLASSIFY),
    AUROC := MetaScore("auroc", "AUROC %", 100, 2, is_rate=True, task=Task.CLASSIFY),
    MetaScore("sigma", "σ", 1, 3, task=Task.REGRESS),
    R2 := MetaScore("r2", "R² %", 100, 2, task=Task.REGRESS),
)
CALIBRATION_SCORES = (
    MetaScore("ece", "ECE %", 100, 2, is_rate=True, task=Task.CLASSIFY),
    MetaScore("ece_raw", "ECE %, uncalibrated", 100, 2, is_rate=True, task=Task.CLASSIFY),
    MetaScore("aurc", "AURC %", 100, 2, is_rate=True, task=Task.CLASSIFY),
    MetaScore("interval_coverage", "interval coverage %", 100, 1, is_rate=True, task=Task.REGRESS),
    MetaScore("interval_width", "interval width", 1, 3, task=Task.REGRESS),
)
_PREDICTED = {
    Task.CLASSIFY: ["p_false_positive", "p_calibrated"],
    Task.REGRESS: ["predicted_iou", "iou_low", "iou_high"],
}

Result = Pooled[SegmentOutcome]
"""Its settings include `meta`."""


@dataclass(frozen=True)
class Candidates:
    """The results that share a table cell: they differ only in the keys to choose from."""

    results: Sequence[Result]

    @cached_property
    def chosen(self) -> Pooled[Predictions]:
        """The test predictions of each split, from the candidate with the least validation loss."""
        seeds = {seed: _choose(results, seed) for seed, results in self._by_seed.items()}
        return Pooled(self.results[0].settings, seeds)

    def favourite(self, task: Task) -> Result:
        """Return the candidate that most splits chose."""
        votes = [
            results[choice]
            for seed, results in self._by_seed.items()
            for choice in _choices(results, seed, task)
        ]
        return min(multimode(votes), key=self.results.index)

    @property
    def _by_seed(self) -> dict[str, list[Result]]:
        """The candidates that each seed has, which are fewer where a job failed."""
        seeds = dict.fromkeys(seed for each in self.results for seed in each.seeds)
        return {seed: [each for each in self.results if seed in each.seeds] for seed in seeds}


def _choices(results: Sequence[Result], seed: str, task: Task) -> np.ndarray:
    """Find, for each split, the index of the result with the least validation loss."""
    return np.argmin([each.seeds[seed].validation_losses[task] for each in results], axis=0)


def _choose(results: Sequence[Result], seed: str) -> Predictions:
    if len(results) == 1:
        return results[0].seeds[seed]
    rows = results[0].seeds[seed].predictions.copy()
    for task in Task:
        choices = _choices(results, seed, task)[rows["split"]]
        for name in rows.columns.intersection(_PREDICTED[task]):
            offered = np.stack([each.seeds[seed].predictions[name] for each in results])
            rows[name] = offered[choices, np.arange(len(rows))]
    return Predictions(predictions=rows)


SweepRow = dict[str, Candidates]
"""The candidates of each meta model."""


class SegmentSweep(Sweep):
    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        super().__init__(name, jobs)
        # Drawn settings share no other values, so each keeps a row of its own.
        self.choice_axes = [a for a in _CHOOSABLE if a in self.axes and not self.is_sampled]
        self.meta_axis = next(
            (key for key in ("meta", "meta._target_") if key in self.axes), "meta"
        )
        """The key whose values are the columns."""
        self.row_axes = [
            axis for axis in self.axes if axis not in (*self.choice_axes, self.meta_axis)
        ]
        self.results: list[Result] = self.pooled()
        self.metas = list(dict.fromkeys(map(meta_of, self.results)))
        rows = group_by(self.results, lambda each: each.label(self.row_axes)).values()
        self.rows = [
            {meta: Candidates(results) for meta, results in group_by(row, meta_of).items()}
            for row in rows
        ]
        """One for each combination of the row axes' values."""

    @property
    def outcomes(self) -> list[SegmentOutcome]:
        return [outcome for each in self.results for outcome in each.seeds.values()]

    @property
    def is_calibrated(self) -> bool:
        return all(is_calibrated(each.predictions) for each in self.outcomes)

    @property
    def smallest(self) -> dict[str, str]:
        """The least value of each key to choose from. A `cell_states` of null is the most."""
        values = {axis: {each.settings[axis] for each in self.results} for axis in self.choice_axes}
        return {
            axis: min(own, key=lambda value: float(value) if value.isdecimal() else np.inf)
            for axis, own in values.items()
        }

    @property
    def caption(self) -> str:
        """The data, the split and the meaning of ±, which every table of scores names."""
        sentences = [self.data_note]
        for split, results in group_by(self.results, lambda each: each.outcome.split).items():
            sentences += [split, _error_note(results)]
        return " ".join(dict.fromkeys(sentences))

    def labels(self, row: SweepRow) -> list[str]:
        return [any_result(row).settings[axis] for axis in self.row_axes]

    def settings(self, job: Job) -> dict[str, str]:
        settings = super().settings(job)
        name = job.overrides.get("meta._target_") or job.meta
        if (option := settings.get("meta", name)) != name:  # The options only lend it their keys.
            name = f"{name} ({option})"
        return settings | {"meta": name}


def meta_of(result: Result) -> str:
    return result.settings["meta"]


def any_result(row: SweepRow) -> Result:
    """Return a result of the row, for whatever does not depend on the meta model."""
    return max((each for cell in row.values() for each in cell.results), key=lambda r: len(r.seeds))


def _error_note(results: Sequence[Result]) -> str:
    outcome = results[0].outcome
    if "unit" not in outcome.predictions:
        return (
            "Scores are means, and ± is the deviation among the splits of all seeds. Splits that "
            "share rows give no interval and no bold."
        )
    if STRETCHES in outcome.split:
        return error_note(results, "stretches") + " It says nothing of other videos."
    return error_note(results)
