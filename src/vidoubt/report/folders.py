"""A launch's folder: the jobs in it, and which of its files a report wrote and may replace."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

from vidoubt.errors import InputError
from vidoubt.report.job import RECORD, UNFINISHED, Job, OutcomeOf
from vidoubt.store.backups import EARLIER, refuse_to_replace, set_aside
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import read_record_if_any, write_record

PLAN = "launch.json"
PAGE = "report.html"
RESULTS = "results.csv"
LEDGER = ".vidoubt-report.json"
"""The checksums of the files that the report wrote."""

_NO_RESULT = "It left no result: it was never started, or its folder was lost or shared."
_SECONDS_TO_COPY = 60


def write_plan(folder: Path, launch: str, jobs: Sequence[Mapping[str, str]]) -> None:
    """Record each job's overrides before any starts, so that a report can tell of lost ones."""
    write_record(folder / PLAN, {"launch": launch, "jobs": jobs})


def read_jobs(folder: Path, outcome_of: OutcomeOf, launch: str | None = None) -> list[Job]:
    """Read the jobs of a launch, by default the folder's latest. Lost ones come last, as failed."""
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
        _read(job, records[job], outcome_of)
        for job in sorted(own, key=lambda job: (len(job.name), job.name))
    ]
    planned = plan["jobs"] if plan.get("launch") == launch else []
    missing = Counter(tuple(overrides.items()) for overrides in planned)
    missing.subtract(tuple(job.overrides.items()) for job in jobs)
    lost = replace(jobs[0], error=_NO_RESULT, outcome=None, provenance=None)
    return jobs + [replace(lost, overrides=dict(each)) for each in missing.elements()]


def ended_jobs(folder: Path, launch: str) -> list[dict[str, str]]:
    """List the overrides of the jobs that have finished or failed."""
    return [
        job["overrides"]
        for job in _job_records(folder).values()
        if job["launch"] == launch and job["error"] != UNFINISHED
    ]


def launches_in(folder: Path) -> dict[Path, str]:
    """Map the folder of each job to its launch, leaving out launches into subfolders."""
    planned = read_record_if_any(folder / PLAN).get("launch")
    return {
        job: str(record["launch"])
        for job, record in _job_records(folder).items()
        if job == folder
        or record["launch"] == planned
        or (job.parent == folder and job.name.isdigit() and not (job / PAGE).exists())
    }


def _job_records(folder: Path) -> dict[Path, dict[str, Any]]:
    """Read each job's record, by folder. A damaged one is left out, and so counts as lost."""
    paths = (path for path in folder.rglob(RECORD) if EARLIER not in path.relative_to(folder).parts)
    records = {path.parent: read_record_if_any(path) for path in paths}
    return {job: record for job, record in records.items() if "launch" in record}


def _read(folder: Path, record: dict[str, Any], outcome_of: OutcomeOf) -> Job:
    """Read a job. A damaged one counts as failed, so that the others still get their report."""
    job = Job.from_record(record, folder)
    try:
        return job.with_results(folder, outcome_of)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        return replace(job, error=f"Its files in {folder} cannot be read: {error}")


def table_files(names: Iterable[str]) -> list[str]:
    return [f"{name}.{kind}" for name in names for kind in ("csv", "tex")]


def report_files(folder: Path, tables: Collection[str]) -> list[Path]:
    """List the files that a report wrote, and that nobody has edited since.

    Format 1 kept no list of them, so it takes the names of the `tables` to look for.
    """
    if not (ledger := read_record_if_any(folder / LEDGER)):
        return _format_1_files(folder, tables)
    return [
        path
        for name, digest in ledger["files"].items()
        if _is_plain(path := folder / Path(name).name) and file_digest(path) == digest
    ]


def check_room(folder: Path, tables: Collection[str]) -> None:
    """Refuse a folder where a report with these tables would overwrite a file of the user's."""
    _refuse_foreign(folder, [PAGE, RESULTS, *table_files(tables)], tables)


@contextmanager
def replacing_report(
    folder: Path, names: Collection[str], tables: Collection[str]
) -> Iterator[Path]:
    """Yield a temporary folder to write the `names` in. They then replace the earlier report."""
    earlier = _refuse_foreign(folder, names, tables)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".vidoubt-", dir=folder) as temporary:
        yield Path(temporary)
        if earlier and not read_record_if_any(folder / LEDGER):
            # Without checksums, an edit could go unseen.
            print(f"The earlier report was moved to {set_aside(folder, 'report', earlier)}")
        else:
            for path in earlier:
                path.unlink()
        digests = {name: file_digest(Path(temporary, name)) for name in names}
        write_record(folder / LEDGER, {"files": digests})
        for name in names:
            Path(temporary, name).replace(folder / name)


def _refuse_foreign(folder: Path, names: Collection[str], tables: Collection[str]) -> list[Path]:
    """Raise if any of the `names` is taken by the user. Return the earlier report's files."""
    own = report_files(folder, tables)
    refuse_to_replace(sorted({folder / name for name in names}.difference(own)))
    return own


def _format_1_files(folder: Path, tables: Collection[str]) -> list[Path]:
    """Recognise a report of 0.3.0 by its content, and by its page having been written last."""

    def has(name: str, mark: str) -> bool:
        path = folder / name
        return _is_plain(path) and mark.encode() in path.read_bytes()

    names = table_files(
        name for name in sorted(tables) if has(f"{name}.tex", r"% Needs \usepackage")
    )
    if has(RESULTS, ",auroc_std,sigma,") or has(RESULTS, ",mbps,"):
        names.append(RESULTS)
    paths = [folder / name for name in names if _is_plain(folder / name)]
    if not has(PAGE, " · vidoubt</title>"):
        # Anywhere but beside a sweep's jobs, they are the user's copies.
        return paths if any(read_record_if_any(folder / name) for name in (PLAN, RECORD)) else []
    latest = (folder / PAGE).stat().st_mtime + _SECONDS_TO_COPY
    return [*(path for path in paths if path.stat().st_mtime <= latest), folder / PAGE]


def _is_plain(path: Path) -> bool:
    return path.is_file(follow_symlinks=False)
