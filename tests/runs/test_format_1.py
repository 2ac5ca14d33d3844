"""Files that release 0.3.0 stored, from tiny networks on generated scenes.

The pages' pictures and the machine's paths were taken out. `answers.json` holds what
`stored_answers` gave under that release.
"""

import json
import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
from stored_answers import MODELS, waves

from vidoubt.monitor.stream import Monitor

STUDIES = ["segment_quality", "feedback", "action_feedback"]


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_answers_as_it_did(tmp_path, name):
    answered = json.loads((tmp_path / "answers.json").read_text())[name]
    assert MODELS[name](tmp_path / name) == pytest.approx(answered, rel=1e-3, abs=1e-5)


def test_a_meta_model_monitors(tmp_path):
    monitor = Monitor(tmp_path / "segment_quality/1/meta_model.npz")
    size = monitor.recipe.sizes[0]
    probs = waves(len(monitor.recipe.classes), *size) ** 4
    heatmaps = dict.fromkeys(monitor.recipe.heatmaps, waves(*size))
    seen = probs.argmax(axis=0)[None].repeat(3, axis=0)
    verdict = monitor.update(probs / probs.sum(axis=0), heatmaps=heatmaps, seen=seen)
    assert len(verdict.predicted_iou) == len(verdict.segments)


@pytest.mark.parametrize("study", STUDIES)
def test_a_report_is_rebuilt_in_place_and_the_old_one_kept(vidoubt, tmp_path, study):
    folder = tmp_path / study
    (folder / "features.csv").write_text("the user's")
    before, results = contents(folder), pd.read_csv(folder / "results.csv")
    for _ in range(2):
        assert not vidoubt.plain(f"report {study}").error
    scores = [name for name in results if not name.endswith("_std")]
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv")[scores], results[scores])
    kept = contents(folder / "earlier/report")
    assert before.keys() - kept.keys() == {"features.csv", "launch.json", "multirun.yaml"}
    assert kept.items() <= before.items()
    assert (folder / "features.csv").read_text() == "the user's"


def test_a_table_that_was_edited_later_is_refused(vidoubt, tmp_path):
    os.utime(tmp_path / "feedback/table.tex", (time.time() + 3600,) * 2)
    before = contents(tmp_path / "feedback")
    assert "table.tex" in vidoubt.plain("report feedback").error
    assert contents(tmp_path / "feedback") == before
