"""Choose among a sweep's settings by a validation score, and show how the search went."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from vidoubt.report.charts import Chart, chart, legend, new_grid, new_panels
from vidoubt.report.job import Job
from vidoubt.report.sweep import Pooled, Sweep, group_by
from vidoubt.report.tables import SEARCH_TABLES, Number, Row, Score, Table, exact

_VALIDATION = "val_"
_MOST_DETAILED = 5
_KEYS_IN_A_ROW = 3
_LOG_RATIO = 100
_LONGEST_LEVEL_LABELS = 30


class Trial(NamedTuple):
    """The jobs that tried a setting once, with a seed each. Without `result`, all failed."""

    settings: dict[str, str]
    jobs: list[Job]
    result: Pooled[Any] | None


class Search:
    """The trials of a sweep that has objectives. No test score takes part in the choice.

    Attributes:
        trials: In the order of their jobs. A sweeper that repeats a setting makes a new trial.
        ranked: The settings that have every objective, averaged over seeds: best first.
        best: The winner or, with several objectives, the Pareto front. Of equals, the first.
    """

    def __init__(self, sweep: Sweep) -> None:
        self._sweep, self._objectives = sweep, sweep.objectives
        finished = (job for job in sweep.jobs if job.outcome)
        self._finished = group_by(finished, lambda job: tuple(sweep.settings(job).values()))
        signs = [-1 if way == "maximize" else 1 for way in self._objectives.values()]
        losses = {
            result: signs * np.array([result.over_seeds(key).value for key in self._objectives])
            for result in sweep.pooled()
        }
        self._losses = {result: each for result, each in losses.items() if np.isfinite(each).all()}
        self.ranked = sorted(self._losses, key=lambda result: tuple(losses[result]))
        self.best: list[Pooled[Any]] = []
        for result in self.ranked:
            if not any(np.all(losses[other] <= losses[result]) for other in self.best):
                self.best.append(result)
        self.trials = list(self._group_trials())

    @property
    def detailed_jobs(self) -> Sequence[Job]:
        """The jobs for the study's own tables: all of a grid, but the best few of drawn ones."""
        if not self._sweep.is_sampled:
            return self._sweep.jobs
        best = [job for result in self._detailed for job in self.jobs_of(result)]
        shown = set(map(id, best))
        # A sweep that was joined to the search keeps all its rows.
        return best + [job for job in self._unsearched if id(job) not in shown]

    @property
    def detail_note(self) -> str:
        """Which settings the study's own tables show. Empty if they show all, in order."""
        if not self._sweep.is_sampled:
            return ""
        varied = Sweep("", self.detailed_jobs).axes
        shared = self.best[0].label(axis for axis in self._sweep.axes if axis not in varied)
        count, total = len(self._detailed), len(self.ranked)
        which = f"the best {count} of {total}" if count < total else "the"
        return (
            f"The study's tables and figures show {which} settings by validation, best first"
            f"{', then the jobs that had no objective' if self._unsearched else ''}"
            f"{f', all with {shared}' if shared else ''}. results.csv has every job."
        )

    @property
    def finding(self) -> str:
        """Which setting won, in a sentence or two."""
        winner, count = self.best[0], len(self.ranked)
        goal = " and ".join(
            f"{'highest' if way == 'maximize' else 'lowest'} {key}"
            for key, way in self._objectives.items()
        )
        if count == 1:
            return f"There is one finished setting, so the {goal} had nothing to choose from."
        if len(self.best) > 1:
            said = [f"{len(self.best)} of {count} settings are on the Pareto front for the {goal}."]
        else:
            said = [
                f"Of {count} finished settings, {winner.label(self._sweep.axes)} has the {goal}."
            ]
            ties = sum(np.array_equal(each, self._losses[winner]) for each in self._losses.values())
            said += [f"It is the first of {ties} that tie."] if ties > 1 else []
        if len({len(result.seeds) for result in self.ranked}) > 1:
            said.append("Some settings have fewer seeds than others, and so more room for luck.")
        records = (job.provenance or {} for result in self.ranked for job in self.jobs_of(result))
        if len({(each.get("data") or {}).get("fingerprint") for each in records}) > 1:
            said.append("The settings differ in their data, so their scores may not compare.")
        return " ".join(said)

    def jobs_of(self, result: Pooled[Any]) -> list[Job]:
        """List the finished jobs of a setting."""
        return self._finished[tuple(result.settings.values())]

    def overrides(self, result: Pooled[Any]) -> str:
        """Write the arguments that run a setting again with all its seeds, quoted for a shell."""
        jobs = self.jobs_of(result)
        typed = _typed_overrides(jobs[0])
        if len(seeds := dict.fromkeys(job.overrides.get("seed") for job in jobs)) > 1:
            others = (each for each in typed if each.lstrip("+").partition("=")[0] != "seed")
            typed = ["-m", *others, f"seed={','.join(filter(None, seeds))}"]
        return shlex.join(typed)

    def summary(self) -> dict[str, Any]:
        """The winner's settings, overrides and mean scores, as keys of a logger's summary."""
        winner = self.best[0]
        means = {key: winner.over_seeds(key).value for key in self._sweep.metric_names}
        return {
            "best/finding": self.finding,
            "best/overrides": self.overrides(winner),
            **{f"best/config/{key}": exact(value) for key, value in winner.settings.items()},
            **{
                f"best/{key}": float(mean)
                for key, mean in means.items()
                if not (key.endswith("_std") or math.isnan(mean))
            },
        }

    def tables(self, scores: Sequence[Score], caption: str) -> list[Table]:
        """Tabulate the best with the study's main test `scores`, and then all trials."""
        best_name, trials_name = SEARCH_TABLES
        validation, known = self._validation_scores(scores), {s.key: s for s in scores}
        keys = dict.fromkeys([*(key.removeprefix(_VALIDATION) for key in self._objectives), *known])
        measured = self._sweep.metric_names
        test = [known.get(key) or self._sweep.plain_score(key) for key in keys if key in measured]
        has_seeds = "seed" in self._sweep.swept
        heads = ["trial", *self._sweep.axes, *["seeds"] * has_seeds]

        def row(number: int, trial: Trial, *more: str) -> Row:
            result = trial.result
            seeds = [str(len(result.seeds) if result else 0)] * has_seeds
            values = [
                s.number(result.over_seeds(s.key)) if result else Number() for s in validation
            ]
            return Row([str(number), *trial.settings.values(), *seeds, *more], values)

        def best_row(result: Pooled[Any]) -> Row:
            number = self._first_trial(result)
            labels, values = row(number, self.trials[number])
            return Row(labels, [*values, *(s.number(result.summary(s.key)) for s in test)])

        pooling = " Validation scores are means over seeds, ± their standard error." * has_seeds
        best = Table(
            name=best_name,
            title="Chosen on validation data",
            note=(
                f"{self.finding} Being the best of those tried flatters a validation score, so "
                f"quote the test scores.{pooling} {caption}"
            ).strip(),
            label_heads=heads,
            number_heads=[*(s.title for s in validation), *(f"test {s.title}" for s in test)],
            rows=[best_row(result) for result in self.best],
        )
        trials = Table(
            name=trials_name,
            title="Trials",
            note=f"In the order of their jobs.{pooling}",
            label_heads=[*heads, "status"],
            number_heads=[score.title for score in validation],
            rows=[row(n, trial, self._status(n)) for n, trial in enumerate(self.trials)],
        )
        return [best, trials] if len(self.trials) > 1 else [best]

    def charts(self, scores: Sequence[Score]) -> Iterator[Chart]:
        """Plot the objectives by trial, against each key, and against each other."""
        if len(self.ranked) < 2:
            return
        validation = self._validation_scores(scores)
        yield self._by_trial(validation)
        if len(validation) > 1:
            yield self._front(*validation[:2])
        yield self._by_key(validation)

    def _group_trials(self) -> Iterator[Trial]:
        tried: Counter[tuple[Any, ...]] = Counter()

        def attempt(job: Job) -> tuple[Any, ...]:
            values = tuple(self._sweep.settings(job).values())
            tried[key := (values, job.overrides.get("seed"))] += 1
            return values, tried[key]

        results = {tuple(result.settings.values()): result for result in self.ranked}
        for (values, _), jobs in group_by(self._sweep.jobs, attempt).items():
            result = results.get(values) if any(job.outcome for job in jobs) else None
            yield Trial(self._sweep.settings(jobs[0]), jobs, result)

    @property
    def _unsearched(self) -> list[Job]:
        finished = (job for job in self._sweep.jobs if job.outcome)
        return [job for job in finished if not (job.provenance or {}).get("objective")]

    @property
    def _detailed(self) -> list[Pooled[Any]]:
        return list(dict.fromkeys([*self.best, *self.ranked]))[:_MOST_DETAILED]

    def _first_trial(self, result: Pooled[Any]) -> int:
        return [trial.result for trial in self.trials].index(result)

    def _status(self, number: int) -> str:
        trial = self.trials[number]
        if not trial.result:
            return "failed" if any(job.error for job in trial.jobs) else "no score"
        if (first := self._first_trial(trial.result)) < number:
            return f"repeats {first}"
        return ("best" if len(self.best) == 1 else "front") if trial.result in self.best else ""

    def _validation_scores(self, scores: Sequence[Score]) -> list[Score]:
        """Show each objective on the scale of its test score, with digits to tell trials apart."""
        known = {
            _VALIDATION + score.key: replace(
                score,
                key=_VALIDATION + score.key,
                title=f"validation {score.title}",
                decimals=score.decimals + 1,
            )
            for score in scores
        }
        return [known.get(key) or self._sweep.plain_score(key) for key in self._objectives]

    def _values(self, score: Score) -> np.ndarray:
        """Return each trial's score as shown, or NaN."""
        results = (trial.result for trial in self.trials)
        return score.scale * np.array(
            [r.over_seeds(score.key).value if r else np.nan for r in results]
        )

    def _scatter(self, panel: Axes, x: np.ndarray, score: Score) -> None:
        """Draw each trial at its `x`: a point, a star for the best, a cross for no score."""
        y, best = self._values(score), [self._first_trial(result) for result in self.best]
        panel.scatter(x, y, s=18, label="trial")
        name = "best" if len(best) == 1 else "Pareto front"
        panel.scatter(x[best], y[best], s=140, c="C1", marker="*", label=name, zorder=3)
        if len(failed := x[np.isnan(y) & ~np.isnan(x)]):
            on_axis = panel.get_xaxis_transform()
            panel.plot(
                failed, 0 * failed, "C3x", label="no score", transform=on_axis, clip_on=False
            )
        panel.set_ylabel(score.title)
        panel.ticklabel_format(axis="y", useOffset=False)

    def _by_trial(self, scores: Sequence[Score]) -> Chart:
        figure, panels = new_panels(len(scores), height=3)
        for panel, score in zip(panels, scores, strict=True):
            self._scatter(panel, np.arange(len(self.trials)), score)
            better = np.fmax if self._objectives[score.key] == "maximize" else np.fmin
            so_far = better.accumulate(self._values(score))
            panel.plot(so_far, "C1", drawstyle="steps-post", label="best so far")
            panel.set_xlabel("trial")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        legend(figure, panels[0])
        return chart("Objective by trial", "Validation scores, averaged over any seeds.", figure)

    def _front(self, across: Score, up: Score) -> Chart:
        figure, (panel,) = new_panels(1, height=3.4)
        self._scatter(panel, self._values(across), up)
        panel.set_xlabel(across.title)
        legend(figure, panel)
        note = "A setting is on the front unless another is as good by every objective."
        return chart("Objectives against each other", note, figure)

    def _by_key(self, scores: Sequence[Score]) -> Chart:
        axes = self._sweep.axes
        rows = [(s, keys) for s in scores for keys in batched(axes, _KEYS_IN_A_ROW, strict=False)]
        figure, grid = new_grid(len(rows), min(len(axes), _KEYS_IN_A_ROW), height=2.8 * len(rows))
        for panels, (score, keys) in zip(grid, rows, strict=True):
            for panel, key in zip(panels, keys, strict=False):
                self._scatter(panel, self._places(panel, key), score)
            for unused in panels[len(keys) :]:
                unused.set_axis_off()
        legend(figure, grid[0][0])
        note = "The other keys differ among a panel's points too." if len(axes) > 1 else ""
        return chart("Objective against each key", note, figure)

    def _places(self, panel: Axes, key: str) -> np.ndarray:
        """Set up the x axis for a key's values, and return each trial's place on it."""
        panel.set_xlabel(key)
        values = [trial.settings[key] for trial in self.trials]
        numbers = pd.to_numeric(pd.Series(map(exact, values)), errors="coerce").to_numpy(float)
        if np.isfinite(numbers).all():
            if 0 < _LOG_RATIO * numbers.min() <= numbers.max():
                panel.set_xscale("log")
                panel.xaxis.set_major_formatter("{x:g}")  # The style turns math text off.
            elif (numbers % 1 == 0).all():
                panel.xaxis.set_major_locator(MaxNLocator(integer=True))
            return numbers
        names = list(dict.fromkeys(values))
        is_crowded = sum(map(len, names)) > _LONGEST_LEVEL_LABELS
        slant: dict[str, Any] = {"rotation": 20, "ha": "right"} if is_crowded else {}
        panel.set_xticks(range(len(names)), names, **slant)
        panel.set_xlim(-0.5, len(names) - 0.5)
        return np.array([names.index(value) for value in values])


def find_search(sweep: Sweep) -> Search | None:
    """Return the sweep's search, unless it has no objective or no job has a value for it."""
    return search if sweep.objectives and (search := Search(sweep)).best else None


def _typed_overrides(job: Job) -> list[str]:
    """Prefer Hydra's own list, which keeps the `+` of an added key."""
    if job.folder and (saved := job.folder / ".hydra/overrides.yaml").is_file():
        return list(yaml.safe_load(saved.read_bytes()))
    return [f"{key}={value}" for key, value in job.overrides.items()]
