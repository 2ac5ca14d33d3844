"""The end of a launch: its report, its tables in the terminal, and its summary run."""

import shlex
from collections import Counter
from collections.abc import Sequence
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
from vidoubt.report.sweep import Sweep
from vidoubt.report.tables import to_terminal
from vidoubt.studies.study import Study


def summarise(config: DictConfig) -> str | None:
    """Returns what went wrong in the jobs, if anything did."""
    folder = launch_folder(config.hydra)
    study = study_class(config.study)
    jobs = read_jobs(folder, lambda _: study.outcome, config.launch)
    if not any(job.outcome for job in jobs):
        return failures(jobs)
    rebuild = f"vidoubt report {shlex.quote(str(folder))}"
    try:
        report = publish(config.name, jobs, folder, study)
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
        about |= {"logger": logger, "swept": Sweep(config.name, jobs).swept}
        with open_logger(about, folder, "summary") as summary:
            summary.log_report(report)
    return failures(jobs)


def publish(name: str, jobs: Sequence[Job], folder: Path, study: type[Study[Any]]) -> Report:
    report = write_report(name, jobs, folder, study.report)
    _print(report)
    return report


def failures(jobs: Sequence[Job]) -> str | None:
    counts = Counter(job.error for job in jobs if job.error)
    lines = (f"Error in {count} of {len(jobs)} jobs: {error}" for error, count in counts.items())
    return "\n".join(lines) or None


def _device(job: Job) -> str | None:
    chosen = (job.provenance or {}).get("device")
    return chosen and f"{chosen['accelerator']}, in {chosen['precision']} precision"


def _print(report: Report) -> None:
    content = report.content
    console = open_console()
    # The main table comes last, where the eye lands.
    for table in reversed(content.tables):
        console.print(f"\n{table.title}", style="bold")
        if note := table.note.replace(content.provenance, "").strip():
            console.print(note, style="dim")
        console.print(to_terminal(table))
    console.print(content.provenance, style="dim")
    for device in dict.fromkeys(filter(None, map(_device, content.sweep.jobs))):
        console.print(f"Device: {device}")
    outcomes = [job.outcome for job in content.sweep.jobs if job.outcome]
    for checkpoint in dict.fromkeys(path for each in outcomes for path in each.checkpoints):
        console.print(f"Checkpoint: {checkpoint}", soft_wrap=True)
    models = [str(path) for each in outcomes if (path := getattr(each, "meta_model", None))]
    if models:
        others = ", and likewise for the other jobs" if len(models) > 1 else ""
        console.print(f"Meta model: {models[0]}{others}", soft_wrap=True)
    console.print(f"Report: {report.path}", soft_wrap=True)
