"""Reports of made-up jobs."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import case
from inputs import frame_table, softmax_clip
from scores import predictions

from vidoubt.meta.model import Task
from vidoubt.report.job import Job
from vidoubt.report.page import write_report
from vidoubt.studies.feedback.outcome import FeedbackOutcome
from vidoubt.studies.feedback.study import Feedback
from vidoubt.studies.feedback.tables import SCORES
from vidoubt.studies.segment_quality.outcome import Case, SegmentOutcome
from vidoubt.studies.segment_quality.study import SegmentQuality

METAS = ["linear", "boosting", "mlp", "lstm"]
POLICIES = ["none", "confidence", "false_negative", "hybrid"]


def segment_job(index, axis):
    rng, (probs, truth) = np.random.default_rng(index), softmax_clip()[0]
    scores = ("acc", "auroc", "sigma", "r2")
    outcome = SegmentOutcome(
        metrics={key: rng.random() for name in scores for key in (name, f"{name}_std")},
        checkpoint=None,
        baselines={},
        split="Videos are held out in turn.",
        classes=list(map(str, range(len(probs)))),
        validation_losses={task.value: rng.random(10).tolist() for task in Task},
        importance={task.value: {"E": 1.0} for task in Task},
        predictions=predictions(38_000, seed=index).assign(video=lambda rows: rows["unit"]),
        cases=[Case("A frame", truth, truth, *[np.float16(truth / len(probs))] * 2)] * 6,
    )
    value, meta = divmod(index, len(METAS))
    overrides = {axis: str(value), "meta": METAS[meta]}
    return Job(launch="now", overrides=overrides, data="scenes", meta=METAS[meta], outcome=outcome)


def feedback_job(index):
    rng, (value, policy) = np.random.default_rng(index), divmod(index, len(POLICIES))
    outcome = FeedbackOutcome(
        metrics={key: rng.random() for key in SCORES},
        checkpoint=None,
        policy=POLICIES[policy],
        ap_rule="voc",
        films={},
        replicates=pd.DataFrame({key: rng.random(5) for key in SCORES}),
        timeline=frame_table(3000).assign(entropy=rng.random(3000)),
        tracks=pd.DataFrame(),
    )
    overrides = {"noise": str(value / 100), "policy": POLICIES[policy]}
    return Job(launch="now", study="feedback", overrides=overrides, data="scenes", outcome=outcome)


@case("Report, segment quality", 8, "jobs of 38,000 segments, over `history`")
def segment_choices(jobs):
    made = [segment_job(n, "history") for n in range(jobs)]
    return partial(write_report, "scale", made, Path(), SegmentQuality.report)


@case("Report, segment quality", 4, "jobs of 38,000 segments, over `seed`")
def segment_rows(jobs):
    made = [segment_job(n, "seed") for n in range(jobs)]
    return partial(write_report, "scale", made, Path(), SegmentQuality.report)


@case("Report, feedback imager", 8, "jobs of 3,000 frames")
def feedback(jobs):
    made = [feedback_job(n) for n in range(jobs)]
    return partial(write_report, "scale", made, Path(), Feedback.report)
