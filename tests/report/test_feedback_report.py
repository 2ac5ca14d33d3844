from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from vidoubt.report.feedback.outcome import FeedbackOutcome
from vidoubt.report.feedback.sweep import SCORES
from vidoubt.report.job import Job
from vidoubt.report.page import write_report

LUCK = np.random.default_rng(0).normal(0, 0.1, 1000)


def job(sensor, policy, score, video="v"):
    """Every job has the same luck in a bootstrap sample, as paired ones do."""
    timeline = pd.DataFrame({"video": video, "frame": range(4), "unit": range(4), "entropy": 0.5})
    outcome = FeedbackOutcome(
        metrics=dict.fromkeys(SCORES, score),
        checkpoint=None,
        policy=policy,
        ap_rule="voc",
        films={},
        replicates=pd.DataFrame(dict.fromkeys(SCORES, score + LUCK)),
        timeline=timeline,
        tracks=pd.DataFrame(),
    )
    overrides = {"sensor": sensor, "policy": policy}
    return Job(launch="now", study="feedback", overrides=overrides, data="camel", outcome=outcome)


def test_policies_are_compared_in_pairs_with_confidence_under_their_own_sensor(tmp_path):
    scores = {"spatial": (0.6, 0.5, 0.51), "temporal": (0.6, 0.4, 0.37)}
    jobs = [
        job(sensor, policy, score)
        for sensor, row in scores.items()
        for policy, score in zip(("none", "confidence", "hybrid"), row, strict=True)
    ]
    write_report("x", jobs, tmp_path)
    gains = pd.read_csv(tmp_path / "gains.csv")
    assert gains["policy"].tolist() == ["none", "hybrid"] * 2
    for column in ("mAP %", "mAP % low", "mAP % high"):
        assert gains[column].tolist() == pytest.approx([10, 1, 20, -3])


def test_jobs_on_other_frames_are_not_paired_and_names_stay_text(tmp_path):
    jobs = [job("a", "confidence", 0.5), job("a", "<b>$x_", 0.6, video="<script>$\\")]
    page = write_report("x", jobs, tmp_path).path.read_text()
    assert not (tmp_path / "gains.csv").exists()
    assert "<b>" not in page
    assert "&lt;b&gt;$x_" in page


def varied(policy, score, /, **overrides):
    return replace(job("a", policy, score), overrides=overrides)


def test_a_policy_is_compared_with_confidence_at_its_own_threshold_and_with_none(tmp_path):
    rows = [
        ("none", 0.3, 0.7),
        ("confidence", 0.3, 0.5),
        ("confidence", 0.5, 0.4),
        ("hybrid", 0.5, 0.42),
    ]
    jobs = [varied(p, score, **{"policy": p, "policy.th_conf": str(th)}) for p, th, score in rows]
    write_report("x", jobs, tmp_path)
    assert pd.read_csv(tmp_path / "gains.csv")["mAP %"].tolist() == pytest.approx([20, 2])
    over_none = pd.read_csv(tmp_path / "gains_over_none.csv")
    assert over_none["mAP %"].tolist() == pytest.approx([-20, -30, -28])


def test_more_seeds_leave_the_experiments_own_comparison(tmp_path):
    jobs = [varied("none", 0.5 - n, noise=str(n), seed=seed) for n in (0, 0.1) for seed in "01"]
    report = write_report("x", jobs, tmp_path)
    assert "Scores against noise" in report.content.charts
    assert pd.read_csv(tmp_path / "gains.csv")["mAP %"].tolist() == pytest.approx([-10, -10])
