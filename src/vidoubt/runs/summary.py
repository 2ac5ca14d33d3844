"""The end of a launch: its report, its tables in the terminal, and its summary run."""

from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig
from rich.console import Console

from vidoubt.report.export import to_terminal
from vidoubt.report.job import Job
from vidoubt.report.page import Report, write_report
from vidoubt.report.sweep import Sweep
from vidoubt.runs.config import launch_folder, plain
from vidoubt.runs.dashboard import open_run
from vidoubt.store.formats import read_record

_LOG_FILE_WIDTH = 130


def summarise(config: DictConfig, launch: str, job_count: int) -> str | None:
    """Returns what went wrong, if anything did."""
    folder = launch_folder(config.hydra)
    sweep = Sweep(config.name, _jobs_of(launch, folder))
    if any(job.outcome for job in sweep.jobs):
        report = write_report(sweep.name, sweep.jobs, folder)
        _print(report)
        if config.hydra.mode == RunMode.MULTIRUN:
            about = {"study": sweep.jobs[0].study, "name": config.name, "launch": launch}
            about |= {"logger": plain(config.logger), "swept": sweep.axes}
            with open_run(about, folder, "summary") as run:
                run.log_report(report)

    messages = [f"Error in {n} of {job_count} jobs: {error}" for error, n in sweep.failures.items()]
    if len(sweep.jobs) < job_count:
        messages.append(
            f"Error: only {len(sweep.jobs)} of {job_count} jobs left a result in {folder}. Each "
            "needs its own hydra.sweep.subdir, in one hydra.sweep.dir."
        )
    return "\n".join(messages) or None


def _jobs_of(launch: str, folder: Path) -> list[Job]:
    """A folder that is used again may still hold jobs of an earlier launch."""
    own = [
        path.parent for path in folder.rglob("job.json") if read_record(path)["launch"] == launch
    ]
    return [Job.load(job) for job in sorted(own, key=lambda job: (len(job.name), job.name))]


def _print(report: Report) -> None:
    content = report.content
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _LOG_FILE_WIDTH
    # The main table comes last, where the eye lands.
    for table in reversed(content.tables):
        console.print(f"\n{table.title}", style="bold")
        if note := table.note.replace(content.provenance, "").strip():
            console.print(note, style="dim")
        console.print(to_terminal(table))
    console.print(content.provenance, style="dim")
    outcomes = [job.outcome for job in content.sweep.jobs if job.outcome]
    for checkpoint in dict.fromkeys(path for each in outcomes for path in each.checkpoints):
        console.print(f"Checkpoint: {checkpoint}", soft_wrap=True)
    models = [str(path) for each in outcomes if (path := getattr(each, "meta_model", None))]
    if models:
        others = ", and likewise for the other jobs" if len(models) > 1 else ""
        console.print(f"Meta model: {models[0]}{others}", soft_wrap=True)
    console.print(f"Report: {report.path}", soft_wrap=True)
