import os
from multiprocessing import active_children
from signal import SIGTERM, getsignal

import numpy as np
import pytest
import torch
from samples import label_video

from vidoubt.cores import TRAINING_THREADS
from vidoubt.data.archive import write_archive
from vidoubt.data.clips import Clips
from vidoubt.data.records import SPLITS, LabelSet, Video
from vidoubt.models.forecaster import Forecaster
from vidoubt.store.formats import read_record
from vidoubt.studies.segment_quality.train import train_forecaster

MODEL = {
    "context": 3,
    "features": [6, 6],
    "reach": [1, 1],
    "train_dropout": "all",
    "dropout_rate": 0.1,
    "learning_rate": 0.02,
}
TRAINER = {
    "accelerator": "cpu",
    "precision": "auto",
    "devices": 1,
    "loaders": None,
    "epochs": 3,
    "weak_epoch": 1,
    "steps_per_epoch": 3,
    "batch_size": 2,
    "crop": [16, 16],
    "validation_clips": 6,
}


@pytest.fixture
def train(tmp_path):
    videos = {
        role: [Video(role, range(30), label_video(30, seed).__getitem__)]
        for seed, role in enumerate(SPLITS)
    }
    write_archive(tmp_path / "labels.h5", LabelSet(classes=list("abcd"), videos=videos))

    def run(name, *, seed=0, killed_after=None, model=MODEL, **trainer):
        def on_epoch(epoch):
            if epoch["epoch"] == killed_after:
                raise RuntimeError("killed")

        (tmp_path / name).mkdir(exist_ok=True)
        train_forecaster(
            tmp_path / name,
            labels=tmp_path / "labels.h5",
            dropped={},
            model=model,
            trainer=TRAINER | trainer,
            seed=seed,
            on_epoch=on_epoch,
        )
        return read_record(tmp_path / name / "training.json")["epochs"]

    return run


def weights(path):
    return torch.cat([each.flatten() for each in Forecaster.load(path).parameters()])


def test_it_learns_to_beat_copying_the_last_frame(train):
    last = train("run", steps_per_epoch=60)[-1]
    assert last["miou"] > last["miou_copy_last"] + 0.1


@pytest.mark.parametrize("killed_after", [1, 2, 3])
def test_killed_training_resumes_to_the_same_weights(train, tmp_path, monkeypatch, killed_after):
    undisturbed = train("whole")
    with pytest.raises(RuntimeError, match="killed"):
        train("cut", killed_after=killed_after)
    steps = []
    monkeypatch.setattr(Forecaster, "on_after_backward", lambda _: steps.append(1))
    assert train("cut") == undisturbed
    assert len(steps) == 3 * (3 - killed_after)
    for name in ("weak.ckpt", "strong.ckpt"):
        assert torch.equal(weights(tmp_path / "cut" / name), weights(tmp_path / "whole" / name))


def test_seeds_and_strengths_give_different_weights(train, tmp_path):
    train("0", seed=0)
    train("1", seed=1)
    strong = weights(tmp_path / "0/strong.ckpt")
    assert not torch.equal(strong, weights(tmp_path / "0/weak.ckpt"))
    assert not torch.equal(strong, weights(tmp_path / "1/strong.ckpt"))


@pytest.mark.parametrize("damaged", ["resume/last.ckpt", "weak.ckpt"])
def test_a_checkpoint_cut_short_starts_training_afresh(train, tmp_path, damaged):
    undisturbed = train("whole")
    with pytest.raises(RuntimeError, match="killed"):
        train("cut", killed_after=2)
    os.truncate(tmp_path / "cut" / damaged, 900)
    assert train("cut") == undisturbed
    assert torch.equal(weights(tmp_path / "cut/weak.ckpt"), weights(tmp_path / "whole/weak.ckpt"))


def test_loader_processes_start_once_and_change_no_number_even_on_resuming(train, monkeypatch):
    alone = train("alone")
    with pytest.raises(RuntimeError, match="killed"):
        train("loaded", killed_after=1)
    others, seen = set(active_children()), set()
    monkeypatch.setattr(Forecaster, "on_after_backward", lambda _: seen.update(active_children()))
    assert train("loaded", loaders=2) == alone
    assert len(seen - others) == 2
    assert set(active_children()) <= others


def test_training_has_its_threads_whatever_share_the_job_has(train, tmp_path, monkeypatch):
    monkeypatch.setenv(TRAINING_THREADS, "3")
    before, seen = torch.get_num_threads(), set()
    monkeypatch.setattr(
        Forecaster, "on_after_backward", lambda _: seen.add(torch.get_num_threads())
    )
    train("run", epochs=1)
    assert (seen, torch.get_num_threads()) == ({3}, before)


def test_training_makes_cudnn_repeatable_and_leaves_its_other_flags(train, monkeypatch):
    cudnn, seen = torch.backends.cudnn, set()
    monkeypatch.setattr(cudnn, "allow_tf32", False)
    monkeypatch.setattr(
        Forecaster, "on_after_backward", lambda _: seen.add((cudnn.deterministic, cudnn.allow_tf32))
    )
    train("run", epochs=1)
    assert (seen, cudnn.deterministic) == ({(True, False)}, False)


def test_sigterm_keeps_its_handler_during_training(train, monkeypatch):
    seen = set()
    monkeypatch.setattr(Forecaster, "on_after_backward", lambda _: seen.add(getsignal(SIGTERM)))
    train("run", epochs=1)
    assert seen == {getsignal(SIGTERM)}


def test_two_ddp_processes_go_on_from_one_and_learn_the_same(train, tmp_path):
    exact = {"model": MODEL | {"train_dropout": "none"}, "precision": "32-true"}
    alone = train("one", **exact)
    with pytest.raises(RuntimeError, match="killed"):
        train("two", killed_after=1, **exact)
    together = train("two", devices=2, loaders=1, **exact)
    assert [epoch["loss"] for epoch in together] == pytest.approx(
        [epoch["loss"] for epoch in alone], rel=1e-3
    )
    expected, weak = (weights(tmp_path / "one" / f"{name}.ckpt") for name in ("strong", "weak"))
    error = (weights(tmp_path / "two/strong.ckpt") - expected).norm()
    assert error < 0.01 * (expected - weak).norm()


def test_clips_never_cross_a_gap():
    video = Video("v", [0, 1, 2, 3, 10, 11, 12], lambda number: np.full((2, 2), number, np.uint8))
    clips = Clips([video], count=40, context=2, crop=None, things=[], seed=[0])
    seen = {(*clips[i][0][:, 0, 0].tolist(), *clips[i][1][:, 0, 0].tolist()) for i in range(40)}
    assert seen == {(0, 1, 1, 2), (1, 2, 2, 3), (10, 11, 11, 12)}
