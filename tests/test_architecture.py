"""What the layout promises: quick launches, and keys that cover only what a stage runs."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

from vidoubt.store.source import find_code
from vidoubt.studies.study import own_studies, stored_study

SLOW = ["torch", "pytorch_lightning", "timm", "sklearn", "catboost", "matplotlib"]


def imported(code):
    code += f"; import sys; print(*(name for name in {SLOW} if name in sys.modules))"
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_studies_and_checks_load_without_the_slow_libraries():
    modules = [f"vidoubt.studies.{name}.study" for name in own_studies()]
    modules += ["vidoubt.cli.main", "vidoubt.cli.preflight", "vidoubt.cli.job"]
    assert len(modules) > 5
    assert imported(f"import {', '.join(modules)}") == []
    assert all(map(find_spec, SLOW))
    assert "torch" in imported("import torch")


def test_each_study_is_found_by_the_name_that_it_stores():
    assert [stored_study(name).name for name in own_studies()] == own_studies()
    assert stored_study("os").name == "own"


@pytest.mark.parametrize(
    ("stage", "needed", "unwanted"),
    [
        ("segment_quality.network", "models.convlstm", "meta segments data.camvid"),
        ("feedback.network", "models.ssd", "models.uncertainty camera meta"),
        ("action_feedback.network", "models.act", "models.uncertainty camera meta"),
    ],
)
def test_editing_what_does_not_train_retrains_nothing(stage, needed, unwanted):
    used = find_code([f"vidoubt.studies.{stage}"]).sources
    assert f"vidoubt.{needed}" in used
    for name in [f"vidoubt.{each}" for each in f"{unwanted} report cli".split()]:
        assert name in find_code([name]).sources, "The module was renamed."
        assert name not in used
