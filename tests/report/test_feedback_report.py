from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from made_up_jobs import provenance

from vidoubt.report.job import Job
from vidoubt.report.page import write_report as write_any_report
from vidoubt.studies.feedback.outcome import FeedbackOutcome
from vidoubt.studies.feedback.report import compose
from vidoubt.studies.feedback.tables import SCORES

write_report = partial(write_any_report, compose=compose)

LUCK = np.random.default_rng(0).normal(0, 0.1, 4)


def job(sensor, policy, score, video="v"):
    """Every job has the same luck on a video, as paired ones do."""
    timeline = pd.DataFrame(
        {
            "video": video,
            "frame": range(4),
            "unit": [f"{video}{n}" for n in range(4)],
            "entropy": 0.5,
        }
    )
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
    write_report("x", [jobs[0], job("a", "hybrid", 0.6)], tmp_path)
    assert (tmp_path / "gains.csv").exists()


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
    assert pd.read_csv(tmp_path / "gains.csv")["mAP %"].tolist() == pytest.approx([-10])
    assert pd.read_csv(tmp_path / "table.csv")["noise"].tolist() == [0, 0.1]


def test_a_change_that_is_clear_alone_is_not_bold_among_many(tmp_path):
    def lucky(noise):
        made = varied("none", 0.5 + 0.1 * bool(noise), noise=str(noise))
        made.outcome.replicates["map"] += np.array([-1, -1, 1, 1]) * 0.014 * bool(noise)
        only_map = {"map": made.outcome.metrics["map"], "mbps": None}
        return replace(made, outcome=replace(made.outcome, metrics=only_map))

    for count, is_bold in ((2, True), (6, False)):
        write_report("x", [lucky(noise) for noise in range(count)], tmp_path)
        assert (pd.read_csv(tmp_path / "gains.csv")["mAP % low"] > 0).all()
        assert (r"\mathbf" in (tmp_path / "gains.tex").read_text()) == is_bold


def test_two_keys_make_a_grid(tmp_path):
    scores = {("a", "none"): 0.1, ("a", "hybrid"): 0.2, ("b", "none"): 0.3, ("b", "hybrid"): 0.4}
    write_report("x", [job(*settings, score) for settings, score in scores.items()], tmp_path)
    grid = pd.read_csv(tmp_path / "grid.csv", index_col="score").loc["mAP %"]
    assert grid[["policy=none", "policy=hybrid"]].to_numpy().tolist() == [[10, 20], [30, 40]]


@pytest.mark.parametrize(
    ("replicates", "note"),
    [([0.4, 0.6, 0.5, 0.5], "only 2 of them"), ([np.nan, 0.5, 0.5, 0.5], "has no ± and no bold")],
)
def test_the_caption_counts_the_videos_that_have_labels(tmp_path, replicates, note):
    labelled = job("a", "none", 0.5)
    labelled.outcome.replicates["map"] = replicates
    assert note in write_report("x", [labelled], tmp_path).path.read_text()


def test_after_a_search_the_others_are_compared_with_the_winner(tmp_path):
    def trial(number):
        drawn = {"noise": str(1 / (number + 11)), "policy.th_high": str((number + 1) / 7)}
        made = varied("hybrid", 0.1 * number, **drawn)
        made.outcome.metrics["val_map"] = [0.5, 0.6, 0.4][number]
        return replace(made, provenance=provenance(val_map="maximize"))

    write_report("x", [trial(number) for number in range(3)], tmp_path)
    best = pd.read_csv(tmp_path / "best.csv").iloc[0]
    assert best[["trial", "validation mAP %", "test mAP %"]].tolist() == [1, 60, 10]
    assert pd.read_csv(tmp_path / "gains.csv")["mAP %"].tolist() == pytest.approx([-10, 10])
