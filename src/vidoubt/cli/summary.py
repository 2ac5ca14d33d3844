"""The end of a launch: write its report, print the tables, and log a summary run."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig

from vidoubt.cli.commands import open_console
from vidoubt.cli.config import launch_folder, study_class
from vidoubt.cli.loggers import open_logger
from vidoubt.errors import InputError
from vidoubt.report.folders import read_jobs
from vidoubt.report.job import Job
from vidoubt.report.page import Report, write_report
from vidoubt.report.sweep import group_by
from vidoubt.report.tables import to_terminal
from vidoubt.studies.study import Study, stored_study


def summarise(config: DictConfig) -> str | None:
    """Report a launch that has ended. Return what went wrong in its jobs, if anything did."""
    folder, own = launch_folder(config.hydra), study_class(config.study)

    def study(name: str) -> type[Study[Any]]:
        # With `experiment` swept, the launch's own config has only the default study.
        return own if name == own.name else stored_study(name)

    jobs = read_jobs(folder, lambda name: study(name).outcome, config.launch)
    if not any(job.outcome for job in jobs):
        return failures(jobs)
    rebuild = f"vidoubt report {shlex.quote(str(folder))}"
    try:
        report = publish(config.name, jobs, folder, study(jobs[0].study))
    except OSError as error:
        raise InputError(
            f"The report could not be written: {error}. The finished jobs are kept. Once there is "
            f"room, run: {rebuild}"
        ) from error
    except InputError as error:
        raise InputError(f"{error} The finished jobs are kept. Then run: {rebuild}") from error
    if config.hydra.mode == RunMode.MULTIRUN:
        about = {"study": jobs[0].study, "name": config.name, "launch": config.launch}
        # The launch's own config lacks the swept keys, which the logger's may interpolate.
        logger = next(job.provenance["config"]["logger"] for job in jobs if job.provenance)
        about |= {"logger": logger, "swept": report.sweep.swept}
        with open_logger(about, folder, "summary") as summary:
            summary.log_report(report)
    return failures(jobs)


def publish(name: str, jobs: Sequence[Job], folder: Path, study: type[Study[Any]]) -> Report:
    """Write the report of these jobs into `folder`, and print it."""
    report = write_report(name, jobs, folder, study.report)
    _print(report)
    return report


def failures(jobs: Sequence[Job]) -> str | None:
    """Give a line for each distinct error among the jobs, or None."""
    counts = Counter(job.error for job in jobs if job.error)
    lines = (f"Error in {count} of {len(jobs)} jobs: {error}" for error, count in counts.items())
    return "\n".join(lines) or None


def _print(report: Report) -> None:
    """Print from the least to the most important, since a terminal shows the end."""
    console, search, caption = open_console(), report.search, report.content.caption
    for table in reversed(report.tables):
        console.print(f"\n{table.title}", style="bold")
        if note := table.note.replace(caption, "").strip():
            console.print(note, style="dim")
        console.print(to_terminal(table))
        if search and table is report.content.tables[0]:
            console.print(search.detail_note, style="dim")
    console.print(caption, style="dim")
    lines, jobs = [], report.sweep.jobs
    if search:
        lines += [f"Overrides of the best: {search.overrides(each)}" for each in search.best]
        jobs = [job for each in search.best for job in search.jobs_of(each)]
    for line in (*lines, *dict.fromkeys(_devices(jobs)), *_models(jobs), f"Report: {report.path}"):
        console.print(line, soft_wrap=True)


def _devices(jobs: Sequence[Job]) -> Iterator[str]:
    for job in jobs:
        match (job.provenance or {}).get("device"):
            case {"accelerator": accelerator, "precision": precision}:
                yield f"Device: {accelerator}, in {precision} precision"


def _models(jobs: Sequence[Job]) -> Iterator[str]:
    """Name each shared model. Of those that every job keeps in its own folder, name the first."""
    models = (
        (label, Path(path).name if Path(path).parent == job.folder else path, path)
        for job in jobs
        for label, path in (job.outcome.models if job.outcome else [])
    )
    for (label, _, path), *others in group_by(dict.fromkeys(models), lambda m: m[:2]).values():
        yield f"{label}: {path}{', and likewise for the other jobs' if others else ''}"
