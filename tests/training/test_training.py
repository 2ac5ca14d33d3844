"""`train`: exact resume, kept checkpoints, loggers and DDP."""

import os
from functools import partial
from multiprocessing import active_children
from signal import SIGTERM, getsignal

import pytest
import torch
from pytorch_lightning.callbacks import (
    EarlyStopping,
    EMAWeightAveraging,
    LambdaCallback,
    LearningRateMonitor,
    ModelCheckpoint,
)
from pytorch_lightning.loggers.logger import DummyLogger
from torch.optim import SGD, lr_scheduler
from training_samples import camera_set, label_set, small_detector

from vidoubt.cores import TRAINING_THREADS
from vidoubt.errors import InputError
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.store.formats import read_record
from vidoubt.training import trainer
from vidoubt.training.datamodules import DetectionDataModule, ForecastDataModule

MODEL = {
    "context": 3,
    "features": [6, 6],
    "reach": [1, 1],
    "train_dropout": "all",
    "dropout_rate": 0.1,
    "learning_rate": 0.02,
}
DATA = {"context": 3, "steps_per_epoch": 3, "batch_size": 2, "crop": [16, 16]}

pytestmark = pytest.mark.filterwarnings("error:::pytorch_lightning")


class Rows(DummyLogger):
    def __init__(self):
        super().__init__()
        self.losses = {}

    def log_metrics(self, metrics, step=None):
        if "loss" in metrics:
            self.losses[metrics["epoch"], step] = metrics["loss"]


def on_each_step(note):
    return [LambdaCallback(on_after_backward=lambda *_: note())]


@pytest.fixture
def train(tmp_path):
    def run(name, *, seed=0, killed_after=None, model=(), data=(), callbacks=(), **arguments):
        def kill(trainer, *_):
            if trainer.current_epoch == killed_after:
                raise RuntimeError("killed")

        torch.manual_seed(seed)
        trainer.train(
            Forecaster(data_classes="abcd", **MODEL | dict(model)),
            ForecastDataModule(label_set(), seed=seed, validation_clips=3, **DATA | dict(data)),
            folder=tmp_path / name,
            keep={"weak": 1, "strong": None},
            seed=seed,
            callbacks=[*callbacks, LambdaCallback(on_train_batch_end=kill)],
            **{"accelerator": "cpu", "max_epochs": 4} | arguments,
        )
        return read_record(tmp_path / name / "training.json")["epochs"]

    return run


@pytest.fixture
def weights(tmp_path):
    def read(name):
        return torch.cat([each.flatten() for each in Forecaster.load(tmp_path / name).parameters()])

    return read


def test_it_learns_to_beat_copying_the_last_frame(train):
    last = train("run", data={"steps_per_epoch": 45})[-1]
    assert last["miou"] > last["miou_copy_last"] + 0.1


def never_better():
    return EarlyStopping("miou", mode="max", min_delta=1, patience=2)


VARIANTS = {
    "default": dict,
    "max_steps": lambda: {"max_steps": 10},
    "rare validation": lambda: {"max_steps": 11, "check_val_every_n_epoch": 3},
    "frequent validation": lambda: {
        "val_check_interval": 2,
        "reload_dataloaders_every_n_epochs": 1,
    },
    "accumulation": lambda: {"accumulate_grad_batches": 2},
    "early stopping": lambda: {"callbacks": [never_better()]},
    "ema": lambda: {"callbacks": [EMAWeightAveraging(decay=0.8)]},
    "best": lambda: {"callbacks": [ModelCheckpoint(monitor="miou", mode="min")]},
    "sgd and cosine": lambda: {
        "model": {
            "optimizer": partial(SGD, momentum=0.9),
            "scheduler": lr_scheduler.CosineAnnealingLR,
        }
    },
    "plateau": lambda: {
        "model": {"scheduler": partial(lr_scheduler.ReduceLROnPlateau, patience=0, threshold=9)},
        "callbacks": [LearningRateMonitor()],
    },
    "step decay": lambda: {"model": {"scheduler": partial(lr_scheduler.StepLR, step_size=1)}},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_killed_training_resumes_to_the_same_weights(train, weights, variant):
    def counted(name, **more):
        settings, steps = VARIANTS[variant](), []
        settings["callbacks"] = settings.get("callbacks", []) + on_each_step(
            lambda: steps.append(1)
        )
        return train(name, **settings, **more), len(steps)

    undisturbed, steps = counted("whole")
    with pytest.raises(RuntimeError, match="killed"):
        counted("cut", killed_after=2)
    assert counted("cut") == (undisturbed, steps - 2 * DATA["steps_per_epoch"])
    for name in ("weak.ckpt", "strong.ckpt"):
        assert torch.equal(weights(f"cut/{name}"), weights(f"whole/{name}"))


def test_seeds_and_strengths_give_different_weights(train, weights):
    train("0", seed=0)
    train("1", seed=1)
    assert not torch.equal(weights("0/strong.ckpt"), weights("0/weak.ckpt"))
    assert not torch.equal(weights("0/strong.ckpt"), weights("1/strong.ckpt"))


@pytest.mark.parametrize("damaged", ["resume/last.ckpt", "weak.ckpt"])
def test_a_checkpoint_cut_short_starts_training_afresh(train, weights, tmp_path, damaged):
    undisturbed = train("whole")
    with pytest.raises(RuntimeError, match="killed"):
        train("cut", killed_after=2)
    os.truncate(tmp_path / "cut" / damaged, 900)
    assert train("cut") == undisturbed
    assert torch.equal(weights("cut/weak.ckpt"), weights("whole/weak.ckpt"))


def test_the_best_epoch_is_the_final_model(train, weights):
    first = ModelCheckpoint(monitor="epoch", mode="min")
    train("run", callbacks=[first])
    assert torch.equal(weights("run/strong.ckpt"), weights("run/weak.ckpt"))


def test_kept_checkpoints_hold_the_averaged_weights(train, weights):
    after_a_step = []
    note = LambdaCallback(
        on_train_batch_end=lambda _, model, *__: after_a_step.append(
            torch.cat([each.detach().flatten() for each in model.parameters()])
        )
    )
    train("run", callbacks=[note, EMAWeightAveraging(decay=1)])
    for name in ("weak", "strong"):
        torch.testing.assert_close(weights(f"run/{name}.ckpt"), after_a_step[0])


def test_the_plateau_scheduler_follows_each_validation(train):
    epochs = train("run", **VARIANTS["plateau"]())
    assert [each["lr-AdamW"] for each in epochs] == pytest.approx([0.02, 0.02, 0.002, 0.0002])


def test_only_validated_epochs_have_scores_and_the_last_is_one(train):
    epochs = train("run", check_val_every_n_epoch=2, max_epochs=5)
    assert ["miou" in each for each in epochs] == [False, True, False, True, True]


def test_a_detector_keeps_the_threshold_of_its_averaged_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("vidoubt.models.detector.best_threshold", lambda *_: 0.125)
    data = DetectionDataModule(camera_set(), batch_size=2, steps_per_epoch=2, validation_frames=1)
    trainer.train(
        small_detector(),
        data,
        folder=tmp_path,
        keep={"first": 1, "last": None},
        max_epochs=1,
        callbacks=[EMAWeightAveraging()],
    )
    for name in ("first", "last"):
        assert Detector.load(tmp_path / f"{name}.ckpt").threshold == 0.125


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "bf16-true", "64-true"])
def test_lightning_clips_the_detectors_gradients(tmp_path, precision):
    largest = []
    note = LambdaCallback(
        on_train_batch_end=lambda _, model, *__: largest.extend(
            each.grad.abs().max() for each in model.parameters() if each.grad is not None
        )
    )
    trainer.train(
        small_detector(),
        DetectionDataModule(camera_set(), batch_size=2, steps_per_epoch=1),
        folder=tmp_path,
        keep={},
        max_epochs=1,
        limit_val_batches=1,
        accelerator="cpu",
        precision=precision,
        gradient_clip_val=2**-10,
        gradient_clip_algorithm="value",
        callbacks=[note],
    )
    assert max(largest) == 2**-10


def test_divergence_is_an_input_error(train):
    with pytest.raises(InputError, match="diverged"):
        train("run", model={"learning_rate": 1e30})


def test_a_resumed_run_logs_what_an_undisturbed_one_does(train):
    whole, resumed = Rows(), Rows()
    train("whole", loggers=[whole])
    with pytest.raises(RuntimeError, match="killed"):
        train("cut", killed_after=2)
    train("cut", loggers=[resumed])
    assert list(whole.losses) == [(0, 2), (1, 5), (2, 8), (3, 11)]
    assert resumed.losses == whole.losses


def test_loader_processes_start_once_and_change_no_number_even_on_resuming(train):
    alone = train("alone")
    with pytest.raises(RuntimeError, match="killed"):
        train("loaded", killed_after=1)
    others, seen = set(active_children()), set()
    watch = on_each_step(lambda: seen.update(active_children()))
    assert train("loaded", data={"loaders": 2}, callbacks=watch) == alone
    assert len(seen - others) == 2
    assert set(active_children()) <= others


def test_training_sets_torchs_global_state_and_restores_it(train, monkeypatch):
    def state():
        cudnn, is_strict = torch.backends.cudnn, torch.are_deterministic_algorithms_enabled()
        return torch.get_num_threads(), cudnn.deterministic, is_strict, getsignal(SIGTERM)

    monkeypatch.setenv(TRAINING_THREADS, "3")
    before, seen = state(), set()
    train(
        "run", max_epochs=1, deterministic=True, callbacks=on_each_step(lambda: seen.add(state()))
    )
    assert (seen, state()) == ({(3, True, True, getsignal(SIGTERM))}, before)


def test_two_ddp_processes_go_on_from_one_and_learn_the_same(train, weights):
    exact = {"model": {"train_dropout": "none"}, "precision": "32-true"}
    alone, together = Rows(), Rows()
    train("one", loggers=[alone], **exact)
    with pytest.raises(RuntimeError, match="killed"):
        train("two", killed_after=1, **exact)
    train("two", devices=2, data={"loaders": 1}, loggers=[together], **exact)
    assert together.losses == pytest.approx(alone.losses, rel=1e-3)
    expected, weak = weights("one/strong.ckpt"), weights("one/weak.ckpt")
    assert (weights("two/strong.ckpt") - expected).norm() < 0.01 * (expected - weak).norm()


@pytest.mark.parametrize(
    ("arguments", "steps"),
    [
        ({"fast_dev_run": True}, [1]),
        ({"max_time": "00:00:00:00"}, []),
        ({"max_epochs": -1, "max_steps": 4, "callbacks": [never_better()]}, [3, 4]),
        ({"limit_train_batches": 1, "limit_val_batches": 0, "max_epochs": 2}, [1, 2]),
    ],
)
def test_a_short_run_still_leaves_every_checkpoint(train, weights, arguments, steps):
    assert [each["step"] for each in train("run", **arguments)] == steps
    assert weights("run/weak.ckpt").shape == weights("run/strong.ckpt").shape


def test_overfitting_repeats_one_batch(train):
    batches = []
    note = LambdaCallback(on_train_batch_start=lambda _, __, batch, ___: batches.append(batch[0]))
    with pytest.warns(UserWarning, match="overfit"):
        train("run", overfit_batches=1, max_epochs=2, callbacks=[note])
    assert torch.equal(*batches)
