"""`objective=` gives a sweeper a validation score to optimise, and never a test score."""

import io
import json
import sys

import pandas as pd
import pytest
import yaml
from samples import write_metaseg

pytestmark = pytest.mark.usefixtures("blank_figures")

SEARCH = "-m hydra/sweeper=optuna hydra.sweeper.n_trials=4"
SOFTMAX = "data=metaseg data.root=d debug=smoke meta=linear baselines=[]"

PARABOLA = """
from vidoubt.report.job import Outcome
from vidoubt.studies.study import Study

class Parabola(Study):
    objectives = {"val_gain": "maximize", "val_loss": "minimize", "val_lost": "minimize"}

    def run(self, logger):
        assert self.config.noise <= 1
        loss = (self.config.noise - 0.3) ** 2
        return Outcome(metrics={"val_loss": loss, "val_gain": -loss, "val_other": loss, "loss": 1})
"""
OWN = "experiment=feedback study._target_=parabola.Parabola noise=interval(0,1)"


@pytest.fixture(autouse=True)
def parabola(tmp_path):
    (tmp_path / "parabola.py").write_text(PARABOLA)


def best(run):
    return yaml.safe_load((run.folder / "optimization_results.yaml").read_text())


@pytest.mark.parametrize(
    ("objective", "pick"),
    [
        ("val_gain", max),
        ("val_loss", min),
        ("val_other hydra.sweeper.direction=maximize", max),
    ],
)
def test_optuna_goes_the_way_that_is_better(vidoubt, objective, pick):
    run = vidoubt(f"{SEARCH} {OWN} objective={objective}")
    scores = run.results[objective.split()[0]]
    assert scores.nunique() == 4
    assert best(run)["best_value"] == pytest.approx(pick(scores))


def test_a_failed_job_counts_as_the_worst(vidoubt):
    run = vidoubt(f"{SEARCH} {OWN} objective=val_loss noise=2")
    assert "Error in 4 of 4 jobs" in run.error
    assert best(run)["best_value"] == float("inf")


def test_a_score_named_as_a_swept_key_leaves_its_column(vidoubt):
    results = vidoubt("-m experiment=feedback study._target_=parabola.Parabola +loss=l1,l2").results
    assert results[["loss", "metrics.loss"]].to_numpy().tolist() == [["l1", 1], ["l2", 1]]


def test_tables_print_on_a_code_page_that_has_no_sigma(vidoubt, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", console)
    assert not vidoubt("-m experiment=feedback study._target_=parabola.Parabola +x=σ,b").error
    assert rb"\u03c3" in console.buffer.getvalue()


def test_two_objectives_each_get_their_direction(vidoubt):
    run = vidoubt(f"{SEARCH} {OWN} objective=[val_gain,val_loss]")
    (solution,) = best(run)["solutions"]
    assert solution["values"][1] == pytest.approx(run.results["val_loss"].min())


def test_the_designs_search_over_the_tracker(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    run = vidoubt(
        f"{SEARCH} {SOFTMAX} objective=val_auroc tracker.c_over=interval(0.1,0.9) history=2"
    )
    results = pd.read_csv(run.folder / "results.csv")
    assert best(run)["best_value"] == pytest.approx(results["val_auroc"].max())
    assert (results["val_auroc"] != results["auroc"]).all()
    provenance = json.loads((run.folder / "0/provenance.json").read_text())
    assert provenance["objective"] == {"val_auroc": "maximize"}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("objective=auroc", "would flatter it. Use objective=val_auroc."),
        (f"{SEARCH} objective=auroc history=1,2", "would flatter it"),
        ("objective=[val_auroc,test_r2]", "Use objective=val_r2."),
        ("objective=val_aurok", "none of this study's objectives: val_acc, val_auroc"),
        (f"{SEARCH} history=1,2", "This sweeper needs objective="),
        (f"{SEARCH} {OWN} objective=val_lost", "objective=val_lost has no value in this job"),
    ],
)
def test_a_wrong_objective_is_refused(vidoubt, command, message):
    assert message in vidoubt(command).error
