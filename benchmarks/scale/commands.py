"""Whole commands. The studies train for four steps, on a video as long as the one they test on."""

from functools import partial
from pathlib import Path

import files
from harness import case
from reports import segment_job

from vidoubt.store import entries

command = partial(case, interface="command")

ONE_SHORT_JOB = "debug=smoke limit.frames=null limit.videos=1 logger=none"


@command("`experiment=segment_quality`", 40, "frames of 96x192")
def segment_quality(frames):
    return f"experiment=segment_quality {ONE_SHORT_JOB} meta=linear history=1 data.frames={frames}"


@command("`experiment=feedback`", 20, "frames of 256x336")
def feedback(frames):
    return f"experiment=feedback {ONE_SHORT_JOB} trainer.frame_step=20 data.frames={frames}"


@command("`experiment=action_feedback`", 24, "frames of 160x208")
def action_feedback(frames):
    return f"experiment=action_feedback {ONE_SHORT_JOB} data.frames={frames}"


@command("`review`", 50, "frames of 11x256x512")
def review(frames):
    files.write_softmax(frames)
    return f"review {files.write_meta_model(history=2)} data"


@command("`check`", 1000, "CAMEL JPEGs of 256x336")
def check(frames):
    return f"check {files.write_camel(frames)}"


@command("`report`", 8, "jobs of 38,000 segments, over `history`")
def report(jobs):
    for index in range(jobs):
        (folder := Path("sweep", str(index))).mkdir(parents=True)
        segment_job(index, "history").save(folder)
    return "report sweep --out report"


@command("`cache`", 300, "entries")
def cache(count):
    for index in range(count):
        (workplace := Path("cache/fit_meta/new")).mkdir(parents=True)
        (workplace / "metrics.json").write_text("{}")
        entries.publish(workplace, workplace.with_name(f"{index:0{entries.KEY_LENGTH}x}"))
    return "cache --dir cache"
