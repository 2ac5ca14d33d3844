"""A sweep over `features`, scored only on its last frames, which no choice of features saw.

Run as `python benchmarks/last_frames.py SWEEP_FOLDER [FRAMES]`.
"""

import sys
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from vidoubt.report.export import to_terminal
from vidoubt.report.job import Job
from vidoubt.report.segments.comparison import feature_tables
from vidoubt.report.segments.sweep import SegmentSweep

BLOCK = 10


def last_frames(job, frames):
    rows = job.outcome.predictions
    from_the_end = rows["time"].max() - rows["time"]
    rows = rows.assign(block=from_the_end // BLOCK)[from_the_end < frames]
    return replace(job, outcome=replace(job.outcome, predictions=rows))


def main(folder, frames="40"):
    paths = sorted(Path(folder).glob("*/job.json"), key=lambda path: int(path.parent.name))
    jobs = [last_frames(Job.load(path.parent), int(frames)) for path in paths]
    for table in feature_tables(SegmentSweep("last frames", jobs)):
        Console(width=150).print(to_terminal(table))


if __name__ == "__main__":
    main(*sys.argv[1:])
