"""The end of a launch: its report, its tables in the terminal, and its summary run."""

from collections import Counter

from hydra.types import RunMode
from omegaconf import DictConfig
from rich.console import Console

from vidoubt.report.export import to_terminal
from vidoubt.report.outcome import Job
from vidoubt.report.page import write_report
from vidoubt.report.sweep import Sweep
from vidoubt.runs.config import launch_folder, plain
from vidoubt.runs.dashboard import open_run

_LOG_FILE_WIDTH = 110


def summarise(config: DictConfig) -> str | None:
    """Returns what went wrong, if any job failed."""
    folder = launch_folder(config.hydra)
    is_sweep = config.hydra.mode == RunMode.MULTIRUN
    records = folder.rglob("job.json") if is_sweep else [folder / "job.json"]
    in_order = sorted((path.parent for path in records), key=lambda job: (len(job.name), job.name))
    sweep = Sweep(config.name, [Job.load(job) for job in in_order])

    if sweep.results:
        report = write_report(sweep, folder)
        console = Console(markup=False, highlight=False, emoji=False)
        if not console.is_terminal:
            console.width = _LOG_FILE_WIDTH
        # The main table comes last, where the eye lands.
        for table in reversed(report.tables):
            console.print(f"\n{table.title}", style="bold")
            if note := table.note.replace(sweep.provenance, "").strip():
                console.print(note, style="dim")
            console.print(to_terminal(table))
        console.print(sweep.provenance, style="dim")
        for checkpoint in dict.fromkeys(result.outcome.checkpoint for result in sweep.results):
            if checkpoint:
                console.print(f"Checkpoint: {checkpoint}", soft_wrap=True)
        console.print(f"Report: {report.path}", soft_wrap=True)
        if is_sweep:
            about = {"name": sweep.name, "swept": sweep.axes}
            with open_run(plain(config.logger), folder, "summary", about, "summary") as run:
                run.log_report(report)

    failures = Counter(job.error for job in sweep.jobs if job.error)
    messages = [f"Error in {n} of {len(sweep.jobs)} jobs: {error}" for error, n in failures.items()]
    return "\n".join(messages) or None
