"""Read a launch's jobs from its folder, with those that never finished."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args
from zipfile import BadZipFile

from vidoubt.errors import InputError
from vidoubt.report.job import RECORD, UNFINISHED, Job, OutcomeOf
from vidoubt.report.tables import TableName
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import read_record_if_any, write_record
from vidoubt.store.keeping import EARLIER, refuse_to_replace, set_aside

PLAN = "launch.json"
PAGE = "report.html"
RESULTS = "results.csv"
LEDGER = ".vidoubt-report.json"
"""The checksums of the files that the report wrote."""

_TABLES = get_args(TableName)
_SECONDS_TO_COPY = 60


def table_files(names: Iterable[str]) -> list[str]:
    return [f"{name}.{kind}" for name in names for kind in ("csv", "tex")]


def report_files(folder: Path) -> list[Path]:
    """Those that a report wrote, and that nobody has edited since."""
    if not (ledger := read_record_if_any(folder / LEDGER)):
        return _format_1_files(folder)
    return [
        path
        for name, digest in ledger["files"].items()
        if _is_plain(path := folder / Path(name).name) and file_digest(path) == digest
    ]


def check_room(folder: Path) -> None:
    """Refuses a folder where any report might overwrite a file of the user's."""
    _refuse_foreign(folder, [PAGE, RESULTS, *table_files(_TABLES)])


@contextmanager
def replacing_report(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """A folder to write the `names` in, which then take the place of the whole earlier report."""
    earlier = _refuse_foreign(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".vidoubt-", dir=folder) as workplace:
        yield Path(workplace)
        if earlier and not read_record_if_any(folder / LEDGER):
            # Without checksums, an edit could go unseen.
            print(f"The earlier report was moved to {set_aside(folder, 'report', earlier)}")
        else:
            for path in earlier:
                path.unlink()
        digests = {name: file_digest(Path(workplace, name)) for name in names}
        write_record(folder / LEDGER, {"files": digests})
        for name in names:
            Path(workplace, name).replace(folder / name)


def _refuse_foreign(folder: Path, names: Collection[str]) -> list[Path]:
    """Returns the report's own files."""
    own = report_files(folder)
    refuse_to_replace(sorted({folder / name for name in names}.difference(own)))
    return own


def _format_1_files(folder: Path) -> list[Path]:
    """Format 1 kept no checksums, so these are known by their look. It wrote the page last."""

    def has(name: str, mark: str) -> bool:
        path = folder / name
        return _is_plain(path) and mark.encode() in path.read_bytes()

    names = table_files(name for name in _TABLES if has(f"{name}.tex", r"% Needs \usepackage"))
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


_NO_RESULT = "It left no result: it was never started, or its folder was lost or shared."


def write_plan(folder: Path, launch: str, jobs: Sequence[Mapping[str, str]]) -> None:
    """`jobs` are the overrides of each."""
    write_record(folder / PLAN, {"launch": launch, "jobs": jobs})


def read_jobs(folder: Path, outcome_of: OutcomeOf, launch: str | None = None) -> list[Job]:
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
        _read(job, records[job], outcome_of)
        for job in sorted(own, key=lambda job: (len(job.name), job.name))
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


def _read(folder: Path, record: dict[str, Any], outcome_of: OutcomeOf) -> Job:
    """One damaged job should not cost the others their report."""
    try:
        return Job.load(folder, outcome_of)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        job = Job(**record, folder=folder)
        return replace(job, error=f"Its files in {folder} cannot be read: {error}")
