"""What the sweeps of all studies have in common."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from vidoubt.report.job import Job, Outcome


@dataclass(frozen=True, eq=False)
class Finished[Kind: Outcome]:
    """A job that succeeded."""

    settings: dict[str, str]
    """Its values of the keys that the sweep varies."""
    outcome: Kind

    def label(self, keys: Iterable[str]) -> str:
        return ", ".join(f"{key}={self.settings[key]}" for key in keys)


class Sweep:
    def __init__(self, name: str, jobs: Sequence[Job]) -> None:
        self.name, self.jobs = name, jobs
        keys = dict.fromkeys(key for job in jobs for key in job.overrides)
        self.axes = [key for key in keys if len({job.overrides.get(key) for job in jobs}) > 1]
        self._varied = list(self.axes)

    @property
    def failures(self) -> dict[str | None, list[str]]:
        """The settings of the jobs that met each error."""
        failed = group_by([job for job in self.jobs if job.error], lambda job: job.error)
        return {
            error: [" ".join(f"{k}={job.overrides.get(k)}" for k in self._varied) for job in jobs]
            for error, jobs in failed.items()
        }

    @property
    def makings(self) -> list[str]:
        """The code and data behind the results, in words."""
        records = (job.provenance for job in self.jobs if job.outcome and job.provenance)
        return list(dict.fromkeys(_making(each["code"], each["data"]) for each in records))

    @property
    def source(self) -> str:
        names = ("generated scenes" if "scenes" in job.data else job.data for job in self.jobs)
        return f"Data: {', '.join(dict.fromkeys(names))}."

    def settings(self, job: Job) -> dict[str, str]:
        """Its values of the keys that the sweep varies."""
        return {axis: job.overrides.get(axis, "") for axis in self.axes}


def _making(code: dict[str, Any], data: dict[str, Any]) -> str:
    commit = f", commit {code['commit'][:10]}" if code["commit"] else ""
    return (
        f"vidoubt {code['version']}{commit}{' with edits' if code['is_edited'] else ''}. "
        f"Code digest {code['digest'][:10]}, data fingerprint {data['fingerprint'][:10]}."
    )


def group_by[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
