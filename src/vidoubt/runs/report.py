"""`vidoubt report`: rebuild the report of one sweep, or make one of several."""

from argparse import ArgumentParser
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from vidoubt.errors import InputError


def run_report(words: Sequence[str]) -> str | None:
    """Returns what went wrong in the jobs, if anything did."""
    parser = ArgumentParser(
        "vidoubt report", description="Write a report from sweeps' folders. It needs no cache."
    )
    parser.add_argument("sweeps", type=Path, nargs="+", help="folders, of one study")
    parser.add_argument(
        "--out", type=Path, help="default: the one sweep's folder, or outputs/report/<time>"
    )
    given = parser.parse_args(words)
    folders = list(dict.fromkeys(folder.expanduser().resolve() for folder in given.sweeps))
    fresh = Path(f"outputs/report/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    out = (given.out or (fresh if len(folders) > 1 else folders[0])).expanduser().resolve()

    from vidoubt.report.folders import launches_in, read_jobs
    from vidoubt.runs.joining import join, saved_value
    from vidoubt.runs.summary import failures, publish

    if folders != [out] and launches_in(out):
        raise InputError(f"{out} holds a sweep, whose own report would be lost. Change --out.")
    sweeps = {folder: read_jobs(folder) for folder in folders}
    jobs = join(sweeps) if len(sweeps) > 1 else sweeps[folders[0]]
    if not any(job.outcome for job in jobs):
        raise InputError(f"No job has finished. {failures(jobs)}")
    names = (saved_value(first, "name") or first.study for first, *_ in sweeps.values())
    publish(" + ".join(dict.fromkeys(names)), jobs, out)
    return failures(jobs)
