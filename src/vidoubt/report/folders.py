"""Read a launch's jobs from its folder, with those that never finished."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from vidoubt.errors import InputError
from vidoubt.report.files import PAGE, PLAN
from vidoubt.report.job import RECORD, UNFINISHED, Job
from vidoubt.store.formats import read_record_if_any, write_record
from vidoubt.store.keeping import EARLIER

_NO_RESULT = "It left no result: it was never started, or its folder was lost or shared."


def write_plan(folder: Path, launch: str, jobs: Sequence[Mapping[str, str]]) -> None:
    """`jobs` are the overrides of each."""
    write_record(folder / PLAN, {"launch": launch, "jobs": jobs})


def read_jobs(folder: Path, launch: str | None = None) -> list[Job]:
    """A folder may hold several launches. The default is its latest."""
    records = _job_records(folder)
    launches = {job: record["launch"] for job, record in records.items()}
    plan = read_record_if_any(folder / PLAN)
    if not launch and launches:
        # A subfolder may hold the launch that `then` started.
        depth = max(min(len(job.parts) for job in launches), len(folder.parts) + 1)
        near = [each for job, each in launches.items() if len(job.parts) <= depth]
        launch = max([*near, plan.get("launch", "")])
    own = [job for job in launches if launches[job] == launch]
    if not own:
        hint = f" Earlier launches are in {folder / EARLIER}." * (folder / EARLIER).is_dir()
        raise InputError(f"No job has left a result in {folder}.{hint}")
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


def launches_in(folder: Path) -> dict[Path, str]:
    """The launch of each job that was sent to this very folder, as opposed to a subfolder."""
    planned = read_record_if_any(folder / PLAN).get("launch")
    return {
        job: str(record["launch"])
        for job, record in _job_records(folder).items()
        if job == folder
        or record["launch"] == planned
        or (job.parent == folder and job.name.isdigit() and not (job / PAGE).exists())
    }


def _job_records(folder: Path) -> dict[Path, dict[str, Any]]:
    """By the job's folder. Of a job whose record is damaged, the plan still tells."""
    paths = (path for path in folder.rglob(RECORD) if EARLIER not in path.relative_to(folder).parts)
    records = {path.parent: read_record_if_any(path) for path in paths}
    return {job: record for job, record in records.items() if "launch" in record}


def _read(folder: Path, record: dict[str, Any]) -> Job:
    """One damaged job should not cost the others their report."""
    try:
        return Job.load(folder)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        job = Job(**record, folder=folder)
        return replace(job, error=f"Its files in {folder} cannot be read: {error}")
