"""Files that releases 0.3.0 (format 1) and 0.4.0 (format 2) stored.

They come from tiny networks on generated scenes, less the pages' images and the machine's paths.
`answers.json` holds what `stored_answers` gave under each release.
"""

import json
import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
from samples import write_metaseg
from stored_answers import MODELS, waves

from vidoubt.monitor.stream import Monitor
from vidoubt.report.folders import read_jobs
from vidoubt.studies.study import stored_study

STUDIES = ["segment_quality", "feedback", "action_feedback"]


@pytest.fixture(autouse=True, params=[1, 2])
def version(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format_{request.param}.tar.xz"), tmp_path)
    return request.param


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_as_it_did(tmp_path, name):
    answered = json.loads((tmp_path / "answers.json").read_text())[name]
    assert MODELS[name](tmp_path / name) == pytest.approx(answered, rel=1e-3, abs=1e-5)


def test_a_meta_model_monitors(tmp_path):
    monitor = Monitor(tmp_path / "segment_quality/1/meta_model.npz")
    size = monitor.spec.sizes[0]
    probs = waves(len(monitor.spec.classes), *size) ** 4
    heatmaps = dict.fromkeys(monitor.spec.heatmaps, waves(*size))
    seen = probs.argmax(axis=0)[None].repeat(3, axis=0)
    verdict = monitor.update(probs / probs.sum(axis=0), heatmaps=heatmaps, seen=seen)
    assert len(verdict.predicted_iou) == len(verdict.segments)


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_is_rebuilt_in_place(vidoubt, tmp_path, study, version):
    folder = tmp_path / study
    (folder / "features.csv").write_text("the user's")
    before, results = contents(folder), pd.read_csv(folder / "results.csv")
    for _ in range(2):
        assert not vidoubt.plain(f"report {study}").error
    scores = [name for name in results if not name.endswith("_std")]
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv")[scores], results[scores])
    if version == 1:  # It has no checksums to tell of an edit, so it is kept.
        kept = contents(folder / "earlier/report")
        assert before.keys() - kept.keys() == {"features.csv", "launch.json", "multirun.yaml"}
        assert kept.items() <= before.items()
    else:
        assert (folder / "table.csv").read_bytes() == before["table.csv"]
    assert (folder / "features.csv").read_text() == "the user's"


@pytest.mark.parametrize("study", STUDIES)
def test_a_job_opens_with_all_its_scores_and_rows(tmp_path, study, version):
    first, second = read_jobs(tmp_path / study, lambda name: stored_study(name).outcome)
    for job in (first, second):
        assert job.error is None
        metrics = json.loads((job.folder / "metrics.json").read_text())
        assert job.outcome.metrics | {"format_version": version} == metrics
        for path in job.folder.glob("*.parquet"):
            rows = pd.read_parquet(path)
            pd.testing.assert_frame_equal(getattr(job.outcome, path.stem)[rows.columns], rows)


@pytest.mark.parametrize("study", STUDIES)
def test_a_folder_is_run_in_again_and_nothing_lost(vidoubt, tmp_path, study):
    def tree(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    write_metaseg(tmp_path / "d")
    before = tree(tmp_path / study)
    job = "data=metaseg data.root=d meta=linear split.count=3 baselines=[] max_history=2"
    assert not vidoubt(f"-m {job} hydra.sweep.dir={study}").error
    (earlier,) = tmp_path.glob(f"{study}/earlier/*")
    assert tree(earlier) == before
    assert len(pd.read_csv(tmp_path / study / "results.csv")) == 1


def test_a_folder_is_joined_with_a_new_one(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    job = "data=metaseg data.root=d meta=linear split.count=3 baselines=[] max_history=2"
    assert not vidoubt(f"-m {job} hydra.sweep.dir=new").error
    assert not vidoubt.plain("report segment_quality new --out both").error
    results = pd.read_csv(tmp_path / "both/results.csv").dropna(subset="auroc")
    assert results["sweep"].tolist() == ["segment_quality", "segment_quality", "new"]


def test_a_table_that_was_copied_to_a_paper_is_the_users(vidoubt, tmp_path):
    (tmp_path / "paper").mkdir()
    shutil.copy(tmp_path / "feedback/table.tex", tmp_path / "paper")
    before = contents(tmp_path / "paper")
    assert "table.tex" in vidoubt.plain("report feedback --out paper").error
    assert contents(tmp_path / "paper") == before


def test_a_table_that_was_edited_later_is_refused(vidoubt, tmp_path):
    with (table := tmp_path / "feedback/table.tex").open("a") as file:
        file.write("% mine")
    os.utime(table, (time.time() + 3600,) * 2)
    before = contents(tmp_path / "feedback")
    assert "table.tex" in vidoubt.plain("report feedback").error
    assert contents(tmp_path / "feedback") == before
