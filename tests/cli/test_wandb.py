import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import wandb

from vidoubt.errors import InputError
from vidoubt.studies.segment_quality.study import SegmentQuality


def leet(*arguments):
    command = [sys.executable, "-m", "wandb", "leet", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def stored_table(run, name):
    (path,) = run.glob(f"files/media/table/{name}_*.json")
    table = json.loads(path.read_text())
    return pd.DataFrame(table["data"], columns=table["columns"])


def test_each_job_is_an_offline_run_and_one_more_holds_the_summary(vidoubt):
    sweep = vidoubt("-m debug=smoke data.size=[48,96] meta=linear cell_states=0,3 logger=wandb")
    results = sweep.results
    listed = sorted(leet("runs", sweep.folder / "wandb")["runs"], key=lambda run: run["name"])
    *jobs, summary = (Path(run["file"]).parent for run in listed)
    assert [run["state"] for run in listed] == ["finished"] * 3
    for run in (*jobs, summary):
        assert run.name.startswith("offline-run")
        group = f"segment_quality-{sweep.folder.name}"
        assert group.encode() in next(run.glob("*.wandb")).read_bytes()
    for run, (_, row) in zip(jobs, results.iterrows(), strict=True):
        config = leet("summary", run)["config"]
        assert (config["cell_states"], config["tracker.c_near"]) == (row["cell_states"], 10)
        assert (config["use.meta"], config["origin.data.of"]) == ("linear", "generator")
        (logged,) = leet("history", "--keys", "auroc", run)["rows"]
        assert logged["auroc"] == pytest.approx(row["auroc"])
        epochs = leet("history", "--keys", "forecaster/loss,forecaster/epoch", run)["rows"]
        losses = [row for row in epochs if row.get("forecaster/loss") is not None]
        assert [row["forecaster/epoch"] for row in losses] == [0, 1]
        assert stored_table(run, "roc_table").iloc[-1].tolist() == [1, 1]
        assert len(stored_table(run, "importance")) == 9 + row["cell_states"]
        assert stored_table(run, "risk_table")["share_kept"].iloc[-1] == 1
        assert list(run.glob("files/media/images/mask/*.png"))
    assert stored_table(summary, "results")["r2"].tolist() == pytest.approx(results["r2"].tolist())
    table = pd.read_csv(sweep.folder / "table.csv")
    assert stored_table(summary, "table")["linear"].tolist() == table["linear"].tolist()
    assert len(list(summary.glob("files/media/images/plots/*.png"))) == 5


def test_a_refused_job_is_a_failed_run_and_prints_no_traceback(vidoubt, monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise InputError("no")

    shown = []
    monkeypatch.setattr(SegmentQuality, "run", refuse)
    monkeypatch.setattr("traceback.print_exception", lambda *error, **_: shown.append(error))
    job = vidoubt("debug=smoke data.size=[48,96] meta=linear logger=wandb")
    assert (job.error, shown) == ("Error in 1 of 1 jobs: no", [])
    assert [run["state"] for run in leet("runs", job.folder / "wandb")["runs"]] == ["failed"]
    # Left to itself, wandb prints the traceback by that very function.
    with pytest.raises(InputError), wandb.init(mode="offline", dir=tmp_path):
        refuse()
    assert len(shown) == 1


def test_a_feedback_sweep_logs_scores_videos_and_accuracy_against_bandwidth(vidoubt):
    sweep = vidoubt(
        "-m experiment=feedback debug=smoke data.size=[64,96] policy=none,floor logger=wandb"
    )
    listed = sorted(leet("runs", sweep.folder / "wandb")["runs"], key=lambda run: run["name"])
    floor, _, summary = (Path(run["file"]).parent for run in listed)
    assert leet("summary", floor)["config"]["use.policy"] == "floor"
    (logged,) = leet("history", "--keys", "mbps", floor)["rows"]
    assert logged["mbps"] == pytest.approx(sweep.results["mbps"][1])
    assert len(leet("history", "--keys", "detector/box_loss", floor)["rows"]) == 2
    for run in (floor, summary):
        assert list(run.glob("files/media/videos/sent/*.mp4"))
    assert stored_table(summary, "table")["Mbps"].tolist() == pytest.approx([2.21, 0.55], abs=0.01)
    assert b"Accuracy against bandwidth" in next(summary.glob("*.wandb")).read_bytes()
