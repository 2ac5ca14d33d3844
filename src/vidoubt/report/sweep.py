"""What the sweeps of all studies have in common."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import pandas as pd

from vidoubt.report.job import Job
from vidoubt.scores.resampling import Estimate
from vidoubt.scores.significance import Component, Summary, pool

_GENERATED = ("scenes", "few_scenes", "paired_scenes", "action_scenes")
_GENERATORS = ("vidoubt.data.generated.", "vidoubt.data.footage.generated.")


class Scored(Protocol):
    """The scores of one seed."""

    @property
    def units(self) -> Sequence[Hashable]:
        """What its replicates leave out. Scores on the same units are compared in pairs."""

    def estimate(self, key: str) -> Estimate: ...


@dataclass(frozen=True, eq=False)
class Pooled[Kind: Scored]:
    """The finished jobs that differ only in their seed."""

    settings: dict[str, str]
    """Their values of the other keys that the sweep varies."""
    seeds: dict[str, Kind]

    @property
    def outcome(self) -> Kind:
        """The first seed's, which stands for all in pictures."""
        return next(iter(self.seeds.values()))

    def label(self, keys: Iterable[str]) -> str:
        return ", ".join(f"{key}={self.settings[key]}" for key in keys)

    def summary(self, key: str) -> Summary:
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
        """The change from `base`, paired by seed and by unit. NaN where no pair exists."""
        pairs = self.pairs(base)
        return pool([compare(own.estimate(key), other.estimate(key)) for own, other in pairs])

    def pairs(self, base: Self) -> list[tuple[Kind, Kind]]:
        shared = ((own, base.seeds[seed]) for seed, own in self.seeds.items() if seed in base.seeds)
        return [(own, other) for own, other in shared if own.units == other.units]


class Sweep:
    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        self.name, self.jobs = name, jobs
        keys = dict.fromkeys(key for job in jobs for key in job.overrides)
        self.swept = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
        self.axes = [key for key in self.swept if key != "seed"]
        """The keys that tell a table's rows apart."""

    @property
    def failures(self) -> dict[str | None, list[str]]:
        """The settings of the jobs that met each error."""
        failed = group_by([job for job in self.jobs if job.error], lambda job: job.error)
        return {
            error: [" ".join(f"{k}={job.overrides.get(k)}" for k in self.swept) for job in jobs]
            for error, jobs in failed.items()
        }

    @property
    def makings(self) -> list[str]:
        """The code and data behind the results, in words."""
        records = (job.provenance for job in self.jobs if job.outcome and job.provenance)
        return list(dict.fromkeys(_making(each["code"], each["data"]) for each in records))

    @property
    def source(self) -> str:
        names = dict.fromkeys(filter(None, (_data_name(job) for job in self.jobs if job.outcome)))
        return f"Data: {', '.join(names)}." if names else ""

    @property
    def metric_names(self) -> list[str]:
        items = (item for job in self.jobs if job.outcome for item in job.outcome.metrics.items())
        return list(dict.fromkeys(key for key, value in items if isinstance(value, int | float)))

    def pooled(self) -> list[Pooled[Any]]:
        """The finished jobs' outcomes, by their settings and then by their seed."""
        results: dict[tuple[str, ...], Pooled[Any]] = {}
        for job in self.jobs:
            if job.outcome:
                settings = self._settings(job)
                result = results.setdefault(tuple(settings.values()), Pooled(settings, {}))
                result.seeds[job.overrides.get("seed", "")] = job.outcome
        return list(results.values())

    def _settings(self, job: Job) -> dict[str, str]:
        return {axis: job.overrides.get(axis, "") for axis in self.axes}


def error_note(results: Sequence[Pooled[Any]], units: str = "videos") -> str:
    """What the ± of these results covers, or why there is none."""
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


def _span(counts: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def _data_name(job: Job) -> str:
    """The reader tells what is generated, as a user may put any reader under any name."""
    if not job.provenance:
        return "generated scenes" if job.data in _GENERATED else job.data
    if job.provenance.get("data", True) is None:
        return ""
    reader = job.provenance["config"]["data"]["_target_"]
    if reader.startswith(_GENERATORS):
        return "generated scenes"
    return reader if job.data in _GENERATED else job.data


def _making(code: dict[str, Any], data: dict[str, Any] | None) -> str:
    fingerprint = f", data fingerprint {data['fingerprint'][:10]}" if data else ""
    commit = f", commit {code['commit'][:10]}" if code["commit"] else ""
    return (
        f"vidoubt {code['version']}{commit}{' with edits' if code['is_edited'] else ''}. "
        f"Code digest {code['digest'][:10]}{fingerprint}."
    )


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
