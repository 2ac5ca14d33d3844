"""Read a launch's jobs from its folder, with those that never finished."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from vidoubt.errors import InputError
from vidoubt.report.job import UNFINISHED, Job
from vidoubt.store.formats import DamagedRecord, read_record, write_record

_PLAN = "launch.json"
_NO_RESULT = "It left no result: it was never started, or its folder was lost or shared."


def write_plan(folder: Path, launch: str, jobs: Sequence[Mapping[str, str]]) -> None:
    """`jobs` are the overrides of each."""
    write_record(folder / _PLAN, {"launch": launch, "jobs": jobs})


def read_jobs(folder: Path, launch: str | None = None) -> list[Job]:
    """A folder that was used again may hold several launches. The default is its latest."""
    records = _job_records(folder)
    launches = {job: record["launch"] for job, record in records.items()}
    plan = _readable(folder / _PLAN)
    if not launch and launches:
        # A subfolder may hold the launch that `then` started.
        depth = max(min(len(job.parts) for job in launches), len(folder.parts) + 1)
        near = [each for job, each in launches.items() if len(job.parts) <= depth]
        launch = max([*near, plan.get("launch", "")])
    own = [job for job in launches if launches[job] == launch]
    if not own:
        raise InputError(f"No job has left a result in {folder}.")
    jobs = [
        _read(job, records[job]) for job in sorted(own, key=lambda job: (len(job.name), job.name))
    ]
    planned = plan["jobs"] if plan.get("launch") == launch else []
    missing = Counter(tuple(overrides.items()) for overrides in planned)
    missing.subtract(tuple(job.overrides.items()) for job in jobs)
    lost = replace(jobs[0], error=_NO_RESULT, outcome=None, provenance=None)
    return jobs + [replace(lost, overrides=dict(each)) for each in missing.elements()]


def ended_jobs(folder: Path, launch: str) -> list[dict[str, str]]:
    """The overrides of those that have finished or failed."""
    return [
        job["overrides"]
        for job in _job_records(folder).values()
        if job["launch"] == launch and job["error"] != UNFINISHED
    ]


def _job_records(folder: Path) -> dict[Path, dict[str, Any]]:
    """By the job's folder."""
    return {path.parent: record for path in folder.rglob("job.json") if (record := _readable(path))}


def _readable(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged. The plan then still tells of the job."""
    try:
        return read_record(path)
    except FileNotFoundError, DamagedRecord:
        return {}


def _read(folder: Path, record: dict[str, Any]) -> Job:
    """One damaged job should not cost the others their report."""
    try:
        return Job.load(folder)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        job = Job(**record, folder=folder)
        return replace(job, error=f"Its files in {folder} cannot be read: {error}")
