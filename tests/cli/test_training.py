"""The config builds the Trainer, its callbacks, the optimiser and the user's own networks."""

import json
import pickle
import sys

import pandas as pd
import pytest
import torch
from samples import label_video, save_png, write_label_folder

from vidoubt.models.base import read_checkpoint
from vidoubt.studies.own_networks import own_part

pytestmark = pytest.mark.usefixtures("blank_figures")

SEGMENTS = "experiment=segment_quality debug=smoke meta=linear features=paper horizon=6"
SEGMENTS += " data=folder data.root=labels data.classes=4 model.context=3"
FEEDBACK = "experiment=feedback debug=smoke data.size=[64,96] limit.frames=3 policy=none"
ACTIONS = "experiment=action_feedback debug=smoke data.size=[64,96] limit.frames=7 policy=none"
ONE_CYCLE = "scheduler._target_=torch.optim.lr_scheduler.OneCycleLR"

MINE = """
from torch import nn
from vidoubt.models.detector import Detector

class Net(nn.Module):
    def __init__(self, classes, activation, width=4):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(classes, width), activation)
        self.head = nn.Linear(width, classes)

    def forward(self, frames):
        known = 3 * nn.functional.one_hot(frames[:, -1], self.head.out_features)
        return (known + self.head(self.layers(frames[:, -1]))).movedim(-1, 1)

class Patches(nn.Conv2d):
    def __init__(self, width):
        super().__init__(3, width, 8, stride=8)

class Broken(nn.Module):
    def __init__(self, width):
        raise ValueError("too wide")

class Heavy(Detector):
    def __init__(self, weight, **settings):
        super().__init__(**settings)

    def losses(self, batch):
        return {name: self.hparams.weight * each for name, each in super().losses(batch).items()}
"""


@pytest.fixture(autouse=True)
def labels(tmp_path):
    write_label_folder(tmp_path / "labels", frames=28)


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "my_networks.py").write_text(MINE, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_networks", None)


def frame_files(video):
    return [video / f"frame_{number}.png" for number in range(28)]


def trained(folder):
    """The only training in the cache `own`."""
    (record,) = folder.glob("own/train_*/*/training.json")
    return record.parent


def epochs(folder):
    return json.loads((trained(folder) / "training.json").read_bytes())["epochs"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+trainer.acumulate_grad_batches=2", "Did you mean trainer.accumulate_grad_batches?"),
        ("+trainer.accumulate_grad_batches=two", "trainer.accumulate_grad_batches should be"),
        ("+trainer.num_nodes=2", "on one machine"),
        ("+trainer.limit_test_batches=2", "later stages do the testing"),
        ("+trainer.strategy=dpp", "trainer.strategy=dpp is none of auto"),
        ("+trainer.profiler=simpel", "Lightning refuses"),
        ("+trainer.max_time=soon", "not a valid duration"),
        ("trainer.precision=33", "trainer.precision must be one of"),
        ("callbacks=early_stopping +callbacks.early_stopping.patiense=2", "Did you mean"),
        ("callbacks=early_stopping callbacks.early_stopping.mode=up", "callbacks.early_stopping:"),
        ("callbacks=early_stopping callbacks.early_stopping.monitor=val_loss", "auto is miou"),
        ("+callbacks.early_stopping.patience=2", "callbacks.early_stopping needs a _target_"),
        ("optimizer=sgd optimizer.momentum=-1", "optimizer: Invalid momentum"),
        ("+optimizer.lr=0.1 model.learning_rate=0.2", "as optimizer.lr is given"),
        ("scheduler._target_=torch.optim.lr_scheduler.StepLR", "add +scheduler.step_size="),
        (f"{ONE_CYCLE} +scheduler.max_lr=1 model.learning_rate=0.2", "as scheduler.max_lr is"),
        ("optimizer._target_=torch.optim.Rprop model.weight_decay=1", "has no such argument"),
        ("model.train_dropout=decoder", "model.train_dropout should be 'none'"),
        ("+model.feature=3", "Did you mean model.features?"),
        ("init_from=gone.ckpt", "init_from: gone.ckpt is not a file"),
    ],
)
def test_bad_settings_are_refused_before_the_launch(vidoubt, override, message):
    run = vidoubt(f"{SEGMENTS} {override}")
    assert message in run.error
    assert run.folder is None


def test_a_launch_needs_none_of_the_gpus_that_its_jobs_ask_for(vidoubt):
    gpus = (
        "trainer.accelerator=gpu trainer.devices=[0,1] trainer.precision=16 +trainer.strategy=ddp"
    )
    assert not vidoubt.plain(f"check {SEGMENTS} {gpus}").error


@pytest.mark.parametrize("study", [SEGMENTS, FEEDBACK, ACTIONS])
def test_the_groups_work_together_in_every_study(vidoubt, tmp_path, study):
    groups = "callbacks=[early_stopping,lr_monitor] optimizer=sgd scheduler=cosine"
    stop = "callbacks.early_stopping.patience=1 callbacks.early_stopping.min_delta=1"
    trainer = "+trainer.max_epochs=4 +trainer.accumulate_grad_batches=2 trainer.devices=auto"
    more = "model.learning_rate=0.08 cache_dir=own"
    assert len(vidoubt(f"{study} {groups} {stop} {trainer} {more}").results) == 1
    table = pd.DataFrame(epochs(tmp_path))
    assert table["step"].tolist() == [1, 2]
    rates = table.filter(regex=r"^lr-SGD(/pg\d)?$").iloc[:, -1]
    assert rates.tolist() == pytest.approx([0.08, 0.04 * (1 + 0.5**0.5)])


def test_the_optimisers_own_rate_wins_and_plateau_seeks_a_higher_score(vidoubt, tmp_path):
    # With so high a threshold only the first validation is a gain; in mode=min, not even that.
    plateau = "scheduler=plateau scheduler.patience=0 +scheduler.threshold=100"
    more = "+optimizer.lr=0.01 callbacks=lr_monitor trainer.epochs=3 cache_dir=own"
    assert not vidoubt(f"{SEGMENTS} {plateau} {more}").error
    assert [each["lr-AdamW"] for each in epochs(tmp_path)] == pytest.approx([0.01, 0.01, 0.003])


def test_factories_from_config_can_be_sent_to_ddp_ranks():
    factory = own_part(
        {"_target_": "torch.nn.Linear", "in_features": 2}, {"out_features": 3}, "model"
    )
    assert pickle.loads(pickle.dumps(factory))().weight.shape == (3, 2)


def test_what_only_watches_is_no_part_of_the_key(vidoubt, tmp_path):
    def logged(run):
        (file,) = run.folder.rglob("forecaster/metrics.csv")
        return pd.read_csv(file).filter(like="loss").dropna().to_numpy().ravel().tolist()

    command = f"{SEGMENTS} cache_dir=own logger=csv +trainer.profiler=simple"
    live = vidoubt(command)
    assert "run_training_batch" in live.printed
    bar = "+callbacks.bar._target_=pytorch_lightning.callbacks.TQDMProgressBar"
    cached = vidoubt(f"{command} {bar} +trainer.log_every_n_steps=1 trainer.loaders=1")
    assert "has nothing to profile" in cached.printed
    losses = [each["loss"] for each in epochs(tmp_path)]
    assert logged(live) == logged(cached) == pytest.approx(losses)


def test_fine_tuning_starts_from_the_file_and_remembers_its_frames(vidoubt, tmp_path):
    assert not vidoubt(f"{SEGMENTS} cache_dir=own").error
    (trained(tmp_path) / "strong.ckpt").copy(tmp_path / "old.ckpt")
    for video, seed in zip(sorted((tmp_path / "labels").iterdir()), [7, 8, 0], strict=True):
        for file, frame in zip(frame_files(video), label_video(28, seed), strict=True):
            save_png(file, frame)
    assert "init_from old.ckpt was trained on" in vidoubt(f"{SEGMENTS} init_from=old.ckpt").error

    for file, frame in zip(frame_files(video), label_video(28, 9), strict=True):
        save_png(file, frame)
    tuning = "init_from=old.ckpt model.learning_rate=1e-9 cache_dir=tuned"
    assert not vidoubt(f"{SEGMENTS} {tuning}").error
    old, new = map(read_checkpoint, ["old.ckpt", *tmp_path.glob("tuned/train_*/*/strong.ckpt")])
    torch.testing.assert_close(new["state_dict"], old["state_dict"])
    assert {*old["hyper_parameters"]["trained_on"]} < {*new["hyper_parameters"]["trained_on"]}
    assert "no weights that fit a detector" in vidoubt(f"{FEEDBACK} init_from=old.ckpt").error


@pytest.mark.usefixtures("mine")
def test_a_forecaster_of_ones_own(vidoubt, tmp_path):
    own = "model._target_=my_networks.Net +model.activation._target_=torch.nn.GELU"
    run = vidoubt(f"{SEGMENTS} {own} +model.width=6 cache_dir=own")
    assert "has no such argument" in vidoubt(f"{SEGMENTS} {own} model.reach=[1,1]").error
    assert "above the 0" in vidoubt(f"{SEGMENTS} {own} cell_states=1").error

    given = f"{SEGMENTS.rpartition(' ')[0]} checkpoint={trained(tmp_path) / 'strong.ckpt'}"
    assert "give model._target_=my_networks.Net" in vidoubt(given).error
    assert vidoubt(f"{given} {own}").results["auroc"].equals(run.results["auroc"])


@pytest.mark.usefixtures("mine")
def test_a_detector_and_a_backbone_of_ones_own(vidoubt, tmp_path):
    model, backbone = "model._target_=my_networks.Heavy", "backbone._target_=my_networks.Patches"
    run = vidoubt(f"{FEEDBACK} {model} +model.weight=0 {backbone} +backbone.width=6 cache_dir=own")
    assert [each["label_loss"] for each in epochs(tmp_path)] == [0, 0]

    given = f"{FEEDBACK} checkpoint={trained(tmp_path) / 'detector.ckpt'}"
    assert f"give {model}" in vidoubt(f"{given} {backbone}").error
    assert f"give {backbone}" in vidoubt(f"{given} {model}").error
    assert vidoubt(f"{given} {model} {backbone}").results["map"].equals(run.results["map"])
    assert "must be a subclass" in vidoubt(f"{FEEDBACK} model._target_=my_networks.Net").error


@pytest.mark.usefixtures("mine")
@pytest.mark.parametrize(
    ("study", "group"), [(SEGMENTS, "model"), (FEEDBACK, "backbone"), (ACTIONS, "backbone")]
)
def test_check_builds_a_network_from_a_config_file_of_ones_own(vidoubt, tmp_path, study, group):
    (tmp_path / "own_conf" / group).mkdir(parents=True)
    (tmp_path / "own_conf" / group / "mine.yaml").write_text(
        "_target_: my_networks.Broken", "utf-8"
    )
    command = f"{study} {group}=mine --config-dir=own_conf"
    assert f"add +{group}.width=" in vidoubt(command).error
    checked = vidoubt.plain(f"check {command} +{group}.width=3")
    assert "Broken fails. ValueError: too wide" in f"{checked.error}{checked.printed}"


def test_each_stream_of_act_starts_from_its_file(vidoubt, tmp_path):
    def weights(cache):
        files = map(read_checkpoint, tmp_path.glob(f"{cache}/train_*/*/detector.ckpt"))
        return {each["hyper_parameters"]["stream"]: each for each in files}

    command = f"{ACTIONS} stream=fused trainer.epochs=1 val_scores=false"
    assert not vidoubt(f"{command} cache_dir=own").error
    for stream, checkpoint in (old := weights("own")).items():
        torch.save(checkpoint, f"{stream}.ckpt")
    tuning = "init_from=rgb.ckpt flow_init_from=flow.ckpt model.learning_rate=1e-12"
    assert not vidoubt(f"{command} {tuning} cache_dir=tuned").error
    new = weights("tuned")
    for stream in ("rgb", "flow"):
        before, after = (
            {
                name: tensor
                for name, tensor in each[stream]["state_dict"].items()
                if "weight" in name
            }
            for each in (old, new)
        )
        torch.testing.assert_close(after, before)
