"""A result is served from the cache only for the same code, data and device."""

import importlib
import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from samples import built, softmax_video, write_metaseg

from vidoubt.data.footage.generated import generate_footage
from vidoubt.errors import InputError
from vidoubt.store.cache import StageCache
from vidoubt.studies import device
from vidoubt.studies.dataset import content_digest
from vidoubt.studies.device import choose_device

pytestmark = pytest.mark.usefixtures("blank_figures")

JOB = "meta=linear split.count=3 baselines=[] max_history=2"
DEVICE = "Device:"
METASEG = f"{JOB} data=metaseg data.root=d"
SMOKE = "debug=smoke meta=linear data.size=[48,64] baselines=[]"

READER = """
import numpy as np
from vidoubt.data.records import Prediction, SoftmaxSet, Video

def read(root):
    stored = dict(np.load("frames.npz"))
    frame = lambda at: Prediction(stored["probs"][at], stored["truth"][at], "memory")
    return SoftmaxSet(classes=list("abcd"), videos=[Video("v", range(45), frame)], files=[])
"""
ESTIMATOR = """
from sklearn.tree import DecisionTreeRegressor

def tree():
    from depths import DEPTH
    return DecisionTreeRegressor(max_depth=DEPTH, random_state=0)
"""


def provenance(run):
    assert not run.error
    return json.loads((run.folder / "provenance.json").read_text())


def test_data_behind_a_reader_with_no_files_is_keyed_by_content(vidoubt, tmp_path, monkeypatch):
    (tmp_path / "in_memory.py").write_text(READER)
    (tmp_path / "own/data").mkdir(parents=True)
    (tmp_path / "own/data/mine.yaml").write_text("_target_: in_memory.read\nroot: null")
    monkeypatch.syspath_prepend(tmp_path)
    runs = []
    for seed in (0, 1, 0):
        probs, truth = softmax_video(45, seed)
        np.savez(tmp_path / "frames.npz", probs=probs, truth=truth)
        runs.append(vidoubt(f"{JOB} --config-dir=own data=mine cache_dir=c"))
    scores = [run.results["r2"][0] for run in runs]
    prints = [provenance(run)["data"]["fingerprint"] for run in runs]
    assert scores[0] == scores[2] != scores[1]
    assert prints[0] == prints[2] != prints[1]
    assert len(list(tmp_path.glob("c/measure_softmax/*/"))) == 2


def test_the_content_of_footage_covers_all_that_a_study_reads():
    def changed(**changes):
        videos = {"train": 0, "validation": 0, "held_out": 1}
        data = generate_footage(seed=0, videos=videos, frames=2, size=(64, 96))
        (video,) = data.videos["held_out"]
        edited = replace(video, **{name: change(video) for name, change in changes.items()})
        return content_digest(replace(data, videos=data.videos | {"held_out": [edited]}))

    digests = [
        changed(),
        changed(fps=lambda video: video.fps + 1),
        changed(read=lambda video: lambda at: video.read(0)),
        changed(
            read_targets=lambda video: lambda: video.targets.assign(x1=video.targets["x1"] + 0.01)
        ),
        changed(read_flow=lambda video: lambda at: video.read(at)["rgb"]),
    ]
    assert len(set(digests)) == len(digests)
    assert changed() == digests[0]


def test_editing_an_estimators_helper_refits_and_keeps_the_sweeps_apart(vidoubt, tmp_path, cache):
    write_metaseg(tmp_path / "d")
    (tmp_path / "trees.py").write_text(ESTIMATOR)
    command = (
        f"-m vidoubt {METASEG.replace('linear', 'sklearn')} meta.regressor._target_=trees.tree "
        f"+meta.classifier.n_estimators=3 cache_dir={cache} logger=none workers=1"
    )
    for name, depth in (("a", 1), ("b", 30)):
        (tmp_path / "depths.py").write_text(f"DEPTH = {depth}")
        subprocess.run([sys.executable, *command.split(), f"hydra.run.dir={name}"], check=True)
    assert not vidoubt.plain("report a b --out both").error
    results = pd.read_csv(tmp_path / "both/results.csv")
    assert results["sweep"].tolist() == ["a", "b"]
    assert results["r2"].nunique() == 2


def test_auto_shares_the_entries_of_the_device_that_it_chose(vidoubt):
    automatic = vidoubt(SMOKE)
    chosen = provenance(automatic)["device"]
    named = vidoubt(SMOKE, *(f"trainer.{key}={value}" for key, value in chosen.items()))
    first, second = (provenance(run)["stages"].keys() for run in (automatic, named))
    assert {place.partition("/")[0] for place in first ^ second} == {"probe_device", "try_training"}
    for run in (automatic, vidoubt(f"-m {SMOKE} history=0,1")):
        assert run.printed.count(f"{DEVICE} {chosen['accelerator']}, in {chosen['precision']}") == 1


def test_a_machine_that_chooses_otherwise_is_served_nothing(vidoubt, monkeypatch):
    first = provenance(vidoubt(f"{SMOKE} trainer.accelerator=cpu"))
    other = "32-true" if first["device"]["precision"] != "32-true" else "bf16-mixed"
    chosen = {"accelerator": "cpu", "precision": other}
    monkeypatch.setattr(device, "_ask_torch", lambda *_: chosen)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"{os.environ.get('CUDA_VISIBLE_DEVICES', '')},7")
    second = provenance(vidoubt(f"{SMOKE} trainer.accelerator=cpu"))
    assert second["device"] == chosen
    shared = {place.partition("/")[0] for place in first["stages"].keys() & second["stages"]}
    assert "prepare_labels" in shared
    on_device = {"train_forecaster", "measure_forecasts"}
    assert on_device <= {place.partition("/")[0] for place in second["stages"]}
    assert not shared & on_device


def test_a_gpu_that_failed_to_start_is_tried_again(tmp_path, monkeypatch):
    asked = StageCache(tmp_path), "auto", "32-true"
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    with pytest.raises(InputError, match="accelerator=cpu"):
        choose_device(*asked)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    assert choose_device(*asked)["accelerator"] == "cuda"


def test_a_job_without_a_network_asks_for_no_device(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    run = vidoubt(f"{METASEG} cache_dir=c")
    assert provenance(run)["device"] is None
    assert DEVICE not in run.printed
    assert not built(tmp_path / "c", device.probe_device)


def test_a_folder_that_a_target_names_counts_unless_it_holds_the_cache(tmp_path, monkeypatch):
    (tmp_path / "maps/deep").mkdir(parents=True)
    (tmp_path / "stage_of_mine.py").write_text("def build(folder, reader): pass")
    monkeypatch.syspath_prepend(tmp_path)
    cache = StageCache(tmp_path / "cache")

    def place(folder):
        reader = {"_target_": "stage_of_mine.build", "maps": str(folder)}
        return cache.run(importlib.import_module("stage_of_mine").build, reader=reader)

    before = place(tmp_path / "maps")
    assert place(tmp_path / "maps") == before
    (tmp_path / "maps/deep/0.npy").write_text("new")
    assert place(tmp_path / "maps") != before
    assert place(tmp_path) == place(tmp_path)
