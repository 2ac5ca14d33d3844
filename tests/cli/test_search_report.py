"""The report of a user's own study, which has no data and no device."""

import json
import shlex
import subprocess
import sys

import pandas as pd
import pytest

STUDY = """
from pathlib import Path

from vidoubt.report.job import Outcome
from vidoubt.studies.study import Study

class Bowl(Study):
    objectives = {"val_loss": "minimize"}

    def run(self, logger):
        offset = float(Path(self.config.offset).read_text())
        x = self.config.x
        return Outcome(metrics={"val_loss": (x - 0.3) ** 2 + offset, "loss": -x})
"""
BOWL = "study._target_=bowl_study.Bowl +offset=offset.txt"


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    (tmp_path / "bowl_study.py").write_text(STUDY)
    (tmp_path / "offset.txt").write_text("0")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("bowl_study", None)


def test_optunas_winner_is_reported_and_its_overrides_reproduce_it(vidoubt, tmp_path):
    optuna = "hydra/sweeper=optuna hydra.sweeper.n_trials=4 objective=val_loss"
    run = vidoubt(f"-m {BOWL} {optuna} +x=interval(0.0,1.0)")
    best = pd.read_csv(run.folder / "best.csv").iloc[0]
    assert f"+x: {best['x']:.9f}"[:-1] in (run.folder / "optimization_results.yaml").read_text()
    overrides = run.printed.partition("Overrides of the best: ")[2].splitlines()[0]
    again = vidoubt("", *shlex.split(overrides)).results
    assert again["val_loss"].tolist() == [run.results["val_loss"].min()]

    page = (run.folder / "report.html").read_bytes()
    (tmp_path / "bowl_study.py").write_text("raise ImportError")
    del sys.modules["bowl_study"]
    assert not vidoubt.plain(f"report {run.folder}").error
    assert (run.folder / "report.html").read_bytes() == page


@pytest.mark.parametrize("offset", ["0", "1"])
def test_sweeps_are_pooled_unless_a_file_that_they_read_has_changed(vidoubt, tmp_path, offset):
    assert not vidoubt(f"-m {BOWL} +x=0,1 hydra.sweep.dir=a").error
    (tmp_path / "offset.txt").write_text(offset)
    assert not vidoubt(f"-m {BOWL} +x=0.25 objective=val_loss hydra.sweep.dir=b").error
    assert not vidoubt.plain("report a b --out both").error
    best = pd.read_csv(tmp_path / "both/best.csv")
    assert (best["x"][0], "sweep" in best) == ((0.25, False) if offset == "0" else (0, True))


def test_wandbs_summary_run_holds_the_winner(vidoubt):
    run = vidoubt(f"-m {BOWL} +x=0.25,1 objective=val_loss logger=wandb")
    (table,) = run.folder.glob("wandb/offline-*/files/media/table/best_*")
    command = [sys.executable, "-m", "wandb", "leet", "summary", str(table.parents[3])]
    summary = json.loads(subprocess.check_output(command))["summary"]
    assert (summary["best/config/x"], summary["best/loss"]) == ("0.25", -0.25)
