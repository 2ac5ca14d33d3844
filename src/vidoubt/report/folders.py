"""Read a launch's jobs from its folder, with those that never finished."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

from vidoubt.errors import InputError
from vidoubt.report.job import Job
from vidoubt.store.formats import read_record, write_record

_PLAN = "launch.json"
_NO_RESULT = "It left no result: it was never started, or shared its folder with another job."


def write_plan(folder: Path, launch: str, jobs: Sequence[Mapping[str, str]]) -> None:
    """`jobs` are the overrides of each."""
    write_record(folder / _PLAN, {"launch": launch, "jobs": jobs})


def read_jobs(folder: Path, launch: str | None = None) -> list[Job]:
    """A folder that was used again may hold several launches. The default is its latest."""
    launches = {path.parent: read_record(path)["launch"] for path in folder.rglob("job.json")}
    plan = read_record(folder / _PLAN) if (folder / _PLAN).exists() else {}
    # A subfolder may hold the launch that `then` started.
    nearest = max(launches, key=lambda job: (-len(job.parts), launches[job]), default=None)
    launch = launch or plan.get("launch") or (nearest and launches[nearest]) or None
    own = [job for job in launches if launches[job] == launch]
    if not own:
        raise InputError(f"No job has left a result in {folder}.")
    jobs = [_read(job) for job in sorted(own, key=lambda job: (len(job.name), job.name))]
    planned = plan["jobs"] if plan.get("launch") == launch else []
    missing = Counter(tuple(overrides.items()) for overrides in planned)
    missing.subtract(tuple(job.overrides.items()) for job in jobs)
    lost = replace(jobs[0], error=_NO_RESULT, outcome=None, provenance=None)
    return jobs + [replace(lost, overrides=dict(each)) for each in missing.elements()]


def _read(folder: Path) -> Job:
    """One damaged job should not cost the others their report."""
    try:
        return Job.load(folder)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        job = Job(**read_record(folder / "job.json"), folder=folder)
        return replace(job, error=f"Its files in {folder} cannot be read: {error}")
