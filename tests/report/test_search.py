from dataclasses import replace

import pandas as pd
import pytest
from made_up_jobs import provenance

from vidoubt.report.job import Job, Outcome
from vidoubt.report.page import plain_content, write_report
from vidoubt.report.search import find_search
from vidoubt.report.sweep import Sweep
from vidoubt.report.tables import to_frame


def job(overrides, objective=None, **metrics):
    """Without metrics, it failed."""
    overrides = {key: str(value) for key, value in overrides.items()}
    made = Job(launch="now", overrides=overrides, data="", study="own")
    if not metrics:
        return replace(made, error="out of memory")
    record = provenance(**objective or {"val_score": "maximize"})
    return replace(made, outcome=Outcome(metrics=metrics), provenance=record)


def search(jobs):
    return find_search(Sweep("x", jobs))


@pytest.mark.parametrize(("way", "winner"), [("maximize", "b"), ("minimize", "c")])
def test_seeds_are_pooled_first_and_test_scores_take_no_part(way, winner):
    scores = {"a": (0.9, 0.1), "b": (0.6, 0.7), "c": (0.3, 0.4)}
    found = search(
        [
            job(
                {"x": x, "seed": seed}, {"val_score": way}, val_score=value, score=seed + (x == "a")
            )
            for x, values in scores.items()
            for seed, value in enumerate(values)
        ]
    )
    (best,) = found.best
    assert found.overrides(best) == f"-m x={winner} seed=0,1"
    assert found.summary()["best/val_score"] == pytest.approx(sum(scores[winner]) / 2)
    chosen, trials = map(to_frame, found.tables([], ""))
    assert chosen[["x", "test score", "test score std"]].to_numpy().tolist() == [[winner, 0.5, 0.5]]
    assert trials["val_score"].tolist() == [0.5, 0.65, 0.35]


def test_trials_keep_their_order_and_floats_are_rounded_only_for_show(tmp_path):
    drawn = [0.7123456789, 0.95123456789, 0.3123456789, 0.3123456789, 0.31234123456]
    jobs = [job({"x": x}, val_score=-abs(x - 0.4)) if x < 0.9 else job({"x": x}) for x in drawn]
    report = write_report("x", jobs, tmp_path, plain_content)
    trials = pd.read_csv(tmp_path / "search.csv").fillna({"status": ""})
    assert trials["x"].tolist() == drawn
    assert trials["status"].tolist() == ["", "failed", "best", "repeats 2", ""]
    assert "2 & 0.31235 & best" in (tmp_path / "search.tex").read_text("utf-8")
    page = report.path.read_text("utf-8")
    assert page.index("x=0.31235 has the highest val_score") < page.index("<table>")
    assert "<pre>x=0.3123456789</pre>" in page
    assert "1 job failed: out of memory" in page
    assert list(report.charts) == ["Objective by trial", "Objective against each key"]


def test_two_objectives_give_the_pareto_front():
    goals = {"val_map": "maximize", "val_mbps": "minimize"}
    points = {"a": (0.5, 4), "b": (0.6, 9), "c": (0.5, 5), "d": (0.2, 1), "e": (0.55, 9)}
    found = search([job({"x": x}, goals, val_map=a, val_mbps=b) for x, (a, b) in points.items()])
    assert [each.settings["x"] for each in found.best] == ["b", "a", "d"]
    assert found.finding.startswith("3 of 5 settings are on the Pareto front")


def test_a_tie_and_a_missing_seed_are_said():
    jobs = [job({"x": x, "seed": seed}, val_score=0) for x, seed in ("a0", "a1", "b0")]
    assert "first of 2 that tie" in search(jobs).finding
    assert "fewer seeds" in search(jobs).finding


def test_a_full_grid_keeps_all_its_rows():
    jobs = [job({"x": x, "y": y / 10}, val_score=x * y) for x in range(3) for y in range(3)]
    assert search(jobs).detailed_jobs == jobs
    assert search(jobs[::4]).detailed_jobs == jobs[::-4]


def test_a_sweep_that_is_joined_to_a_search_keeps_its_rows():
    earlier = [replace(job({"x": x}, score=1), provenance=None) for x in range(6)]
    drawn = [job({"x": (x + 1) / 11}, val_score=-x) for x in range(7)]
    assert search(earlier + drawn).detailed_jobs == drawn[:5] + earlier


def test_without_a_value_for_the_objective_there_is_no_search():
    assert search([job({"x": x}, val_score=None, score=x) for x in range(2)]) is None
