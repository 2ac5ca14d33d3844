"""A sweep's jobs, grouped by their settings and pooled over seeds."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from vidoubt.report.job import Job
from vidoubt.report.tables import Score, rounded_labels
from vidoubt.scores.resampling import Estimate
from vidoubt.scores.significance import Component, Summary, pool

_MOST_DECIMALS = 8


class Scored(Protocol):
    """The scores of one seed: an `Outcome`, or something made from several."""

    @property
    def units(self) -> Sequence[Hashable]:
        """What its replicates leave out. Scores on the same units are compared in pairs."""

    def estimate(self, key: str) -> Estimate: ...


@dataclass(frozen=True, eq=False)
class Pooled[Kind: Scored]:
    """The outcomes of the jobs that differ only in their seed."""

    settings: dict[str, str]
    """Their values of the other keys that the sweep varies."""
    seeds: dict[str, Kind]

    @property
    def outcome(self) -> Kind:
        """The first seed's, which plots and images show."""
        return next(iter(self.seeds.values()))

    def label(self, keys: Iterable[str]) -> str:
        return ", ".join(f"{key}={self.settings[key]}" for key in keys)

    def summary(self, key: str) -> Summary:
        """Average a test score, with the error from the seeds and from any held-out units."""
        if not self.outcome.units:
            return self.over_seeds(key)
        return pool([each.estimate(key) for each in self.seeds.values()])

    def over_seeds(self: Pooled[Any], key: str) -> Summary:
        """Average a metric over the seeds that have it, with the standard error among them."""
        values = pd.Series([each.metrics.get(key) for each in self.seeds.values()], dtype=float)
        return Summary(values.mean(), [Component(values.sem() ** 2, values.count() - 1)])

    def change(
        self,
        key: str,
        base: Pooled[Any],
        compare: Callable[[Estimate, Estimate], Estimate] = Estimate.minus,
    ) -> Summary:
        """Estimate the change from `base`, paired by seed and by unit. NaN without a pair."""
        pairs = self.pairs(base)
        return pool([compare(own.estimate(key), other.estimate(key)) for own, other in pairs])

    def pairs(self, base: Self) -> list[tuple[Kind, Kind]]:
        """Match outcomes that have the same seed and the same held-out units."""
        shared = ((own, base.seeds[seed]) for seed, own in self.seeds.items() if seed in base.seeds)
        return [(own, other) for own, other in shared if own.units == other.units]


class Sweep:
    """The jobs of one report, and the keys that they vary.

    Attributes:
        swept: The keys whose overrides differ among the jobs.
        axes: Those without `seed`. A value of each is a setting, and a row of a table.
        objectives: "maximize" or "minimize" for each validation score to choose by.
    """

    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        self.name, self.jobs = name, jobs
        keys = dict.fromkeys(key for job in jobs for key in job.overrides)
        self.swept = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
        self.axes = [key for key in self.swept if key != "seed"]
        self._labels = {
            axis: rounded_labels(job.overrides.get(axis, "") for job in jobs) for axis in self.axes
        }
        # Of joined sweeps, the latest with an objective decides.
        records = (job.provenance or {} for job in sorted(jobs, key=lambda job: job.launch)[::-1])
        objectives = (record.get("objective") for record in records)
        self.objectives: dict[str, str] = next(filter(None, objectives), {})

    def settings(self, job: Job) -> dict[str, str]:
        """Return a job's value of each axis, with long floats rounded."""
        return {axis: self._labels[axis][job.overrides.get(axis, "")] for axis in self.axes}

    def pooled(self) -> list[Pooled[Any]]:
        """Group the finished jobs' outcomes by their settings, and then by their seed."""
        results: dict[tuple[str, ...], Pooled[Any]] = {}
        for job in self.jobs:
            if job.outcome:
                settings = self.settings(job)
                result = results.setdefault(tuple(settings.values()), Pooled(settings, {}))
                result.seeds[job.overrides.get("seed", "")] = job.outcome
        return list(results.values())

    @property
    def is_sampled(self) -> bool:
        """Whether a search drew the settings. They then have long floats, or fill no grid."""
        labels = self._labels.values()
        has_drawn = any(text != label for each in labels for text, label in each.items())
        count = len({tuple(map(job.overrides.get, self.axes)) for job in self.jobs})
        return bool(self.objectives) and (has_drawn or 2 * count <= math.prod(map(len, labels)))

    @property
    def metric_names(self) -> list[str]:
        """The metrics that are a number in some job."""
        items = (item for job in self.jobs if job.outcome for item in job.outcome.metrics.items())
        return list(dict.fromkeys(key for key, value in items if isinstance(value, int | float)))

    def plain_score(self, key: str) -> Score:
        """Show a metric under its own name, with three digits or more for each value."""
        metrics = (job.outcome.metrics.get(key) for job in self.jobs if job.outcome)
        sizes = [abs(value) for value in metrics if value and math.isfinite(value)]
        if all(size % 1 == 0 for size in sizes):
            return Score(key, key, 1, int("seed" in self.swept))
        return Score(key, key, 1, int(np.clip(3 - np.log10(min(sizes)) // 1, 1, _MOST_DECIMALS)))

    @property
    def failures(self) -> dict[str | None, list[str]]:
        """The swept overrides of the jobs that met each error."""
        failed = group_by([job for job in self.jobs if job.error], lambda job: job.error)
        return {
            error: [" ".join(f"{k}={job.overrides.get(k)}" for k in self.swept) for job in jobs]
            for error, jobs in failed.items()
        }

    @property
    def versions(self) -> list[str]:
        """A sentence for each version of the code and the data behind the results."""
        records = (job.provenance for job in self.jobs if job.outcome and job.provenance)
        return list(dict.fromkeys(_version(each["code"], each["data"]) for each in records))

    @property
    def data_note(self) -> str:
        """A sentence that names the data. Empty for a study that has none."""
        names = dict.fromkeys(filter(None, (_data_name(job) for job in self.jobs if job.outcome)))
        return f"Data: {', '.join(names)}." if names else ""


def error_note(results: Sequence[Pooled[Any]], units: str = "videos") -> str:
    """Say what the ± of these results covers, or why there is none."""
    counts = [len(each.units) for result in results for each in result.seeds.values()]
    seeds = [len(result.seeds) for result in results]
    means = f"Scores are means over {_span(seeds)} seeds. " if max(seeds) > 1 else ""
    lone = "One held-out video has no spread to show, so it gets no ± and no bold."
    if max(counts) == 1:
        return means + lone
    covered = f"{means}± is the standard error over {_span(counts)} held-out {units}"
    if means:
        covered += " and the seeds."
    else:
        covered += ". It holds for this one seed: sweep seed=0,1,2 to cover the chance in training."
    return f"{covered} {lone}" if min(counts) == 1 else covered


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _span(counts: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def _data_name(job: Job) -> str:
    """Name a user's reader too, since it may have taken the place of any preset's."""
    if not job.provenance:
        return job.data
    if not (data := job.provenance["data"]):
        return ""
    node = job.provenance["config"].get("data")
    reader = node.get("_target_", job.data) if isinstance(node, dict) else job.data
    if reader.startswith("vidoubt."):
        return "generated scenes" if data["of"] == "generator" else job.data
    return reader if job.data in ("", reader) else f"{job.data} ({reader})"


def _version(code: dict[str, Any], data: dict[str, Any] | None) -> str:
    commit = f", commit {code['commit'][:10]}" if code["commit"] else ""
    fingerprint = f", data fingerprint {data['fingerprint'][:10]}" if data else ""
    return (
        f"vidoubt {code['version']}{commit}{' with edits' if code['is_edited'] else ''}. "
        f"Code digest {code['digest'][:10]}{fingerprint}."
    )
