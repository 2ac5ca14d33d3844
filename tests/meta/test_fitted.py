import json
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from vidoubt.errors import InputError
from vidoubt.meta.boosting import Boosting
from vidoubt.meta.calibration import Calibration
from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.linear import Linear
from vidoubt.meta.model import Naive, Rows, Task
from vidoubt.meta.neural import LSTM, MLP
from vidoubt.meta.splits import VideoSplit

RNG = np.random.default_rng(0)
WINDOWS = RNG.normal(size=(3000, 2, 3)).astype(np.float32)
IOU = (0.25 + WINDOWS[:, 1, 0] / 3 + RNG.normal(0, 0.1, 3000)).clip(0, 1).astype(np.float32)
TRAIN, VALIDATION, TEST = map(
    Rows, np.split(WINDOWS, [600, 1600]), np.split(IOU, [600, 1600]), strict=False
)
NETWORK = {"hidden": 8, "learning_rate": 0.03, "weight_decay": 0, "batch_size": 64, "patience": 3}
MODELS = {
    "linear": Linear(penalties=[0.001]),
    "boosting": Boosting(iterations=40, depth=3, learning_rate=0.2),
    "mlp": MLP(**NETWORK, epochs=6),
    "lstm": LSTM(**NETWORK, epochs=6),
    "naive": Naive(),
}


@cache
def fitted(name):
    about = {"note": ["é", 1]}
    return FittedModel.fit(MODELS[name], TRAIN, VALIDATION, features="abc", seed=0, about=about)


@pytest.mark.parametrize("name", ["linear", "boosting", "mlp", "lstm"])
def test_a_loaded_model_answers_as_the_fitted_one_and_keeps_its_word(name, tmp_path):
    fitted(name).save(tmp_path / "model")
    loaded = FittedModel.load(tmp_path / "model")
    quality = loaded.predict(TEST.windows)
    np.testing.assert_array_equal(quality, fitted(name).predict(TEST.windows))
    np.testing.assert_array_equal(quality.p_false_positive, loaded.p_false_positive(TEST.windows))
    assert (loaded.features, loaded.about) == (["a", "b", "c"], {"note": ["é", 1]})
    is_held = (quality.iou_low <= TEST.target) & (TEST.target <= quality.iou_high)
    assert is_held.mean() == pytest.approx(0.9, abs=0.035)
    assert np.mean(quality.iou_high - quality.iou_low) < 0.4
    assert np.shape(loaded.predict(TEST.windows[:0])) == (4, 0)


IMPORTS = """
import sys
import vidoubt.meta.evaluation, vidoubt.monitor
from vidoubt.meta import boosting, estimators, fitted, linear, neural

def report():
    print(*sorted({"catboost", "sklearn", "torch"} & set(sys.modules)))

boosting.Boosting(depth=3), linear.Linear(penalties=[1]), neural.LSTM(**%r, epochs=1)
report()
for name in ("linear", "boosting", "lstm"):
    fitted.FittedModel.load(name)
    report()
"""


def test_a_library_is_imported_only_when_a_model_needs_it(tmp_path):
    for name in ("linear", "boosting", "lstm"):
        fitted(name).save(tmp_path / name)
    printed = subprocess.check_output([sys.executable, "-c", IMPORTS % NETWORK], cwd=tmp_path)
    assert printed.decode().splitlines() == ["", "", "catboost", "catboost torch"]


@pytest.mark.parametrize("name", ["linear", "boosting", "mlp", "lstm"])
def test_any_view_serves_and_a_fitted_model_can_be_pickled(name):
    def view(values):
        """The same values, read-only, in Fortran order and with negative strides."""
        flipped = np.flip(np.asfortranarray(np.flip(values)))
        flipped.flags.writeable = False
        return flipped

    train, validation = (Rows(*map(view, rows)) for rows in (TRAIN, VALIDATION))
    model = FittedModel.fit(MODELS[name], train, validation, features="abc", seed=0, about={})
    predicted = pickle.loads(pickle.dumps(model)).predict(view(TEST.windows))
    np.testing.assert_allclose(predicted, fitted(name).predict(TEST.windows), atol=1e-4)


def test_a_fit_leaves_torch_its_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        before = torch.__config__.parallel_info()
        FittedModel.fit(MODELS["mlp"], TRAIN, VALIDATION, features="abc", seed=0, about={})
        assert torch.__config__.parallel_info() == before
    finally:
        torch.set_num_threads(threads)


def test_a_users_predictor_is_not_saved_whatever_it_calls_itself(tmp_path):
    class Own(type(fitted("linear").predictors[Task.REGRESS])):
        pass

    predictors = {task: Own(**vars(each)) for task, each in fitted("linear").predictors.items()}
    with pytest.raises(InputError, match="can be saved"):
        replace(fitted("linear"), predictors=predictors).save(tmp_path / "model")


class MakesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_wrong_files_are_refused_and_no_pickle_runs(tmp_path):
    path, marker = tmp_path / "model.npz", tmp_path / "unpickled"
    fitted("boosting").save(path)
    whole = path.read_bytes()
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    np.savez(path, record=np.array(MakesAFile(marker)))
    for content in (path.read_bytes(), pickle.dumps(MakesAFile(marker)), whole[:-30], flipped, b""):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"model\.npz is not a meta model"):
            FittedModel.load(path)
    assert not marker.exists()
    pickle.loads(pickle.dumps(MakesAFile(marker)))
    assert marker.exists()
    np.savez(path, record=np.frombuffer(json.dumps({"format_version": 99}).encode(), np.uint8))
    with pytest.raises(InputError, match="Upgrade vidoubt"):
        FittedModel.load(path)
    with pytest.raises(InputError, match="no such file"):
        FittedModel.load(tmp_path / "absent")


def test_misuse_is_named(tmp_path):
    anything = {"features": [], "seed": 0, "about": {}}
    with pytest.raises(InputError, match=r"\(1400, 2, 3\); got \(1400, 1, 3\)"):
        fitted("linear").predict(TEST.windows[:, :1])
    with pytest.raises(InputError, match="can be saved"):
        fitted("naive").save(tmp_path / "model")
    replace(fitted("linear"), window_shape=(5, 3)).save(tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        FittedModel.load(tmp_path / "model")
    with pytest.raises(InputError, match=r"train needs .* got \(600, 3\)"):
        FittedModel.fit(Naive(), Rows(WINDOWS[:600, 0], IOU[:600]), TEST, **anything)
    with pytest.raises(InputError, match="does not match"):
        FittedModel.fit(Naive(), TRAIN, Rows(WINDOWS[:, :1], IOU), **anything)
    columns = SimpleNamespace(fit=lambda *_: lambda windows: windows[:, 0, :1])
    with pytest.raises(InputError, match=r"one number a row.*got \(1400, 1\)"):
        FittedModel.fit(columns, TRAIN, TEST, **anything)
    all_true = TRAIN._replace(target=TRAIN.target + 1)
    with pytest.raises(InputError, match="all 600 have IoU > 0"):
        FittedModel.fit(Naive(), all_true, VALIDATION, **anything)


def test_calibration_undoes_overconfidence_and_fits_each_band():
    rng = np.random.default_rng(1)
    probability, predicted = rng.uniform(0.01, 0.99, (2, 20_000))
    overconfident = probability**3 / (probability**3 + (1 - probability) ** 3)
    calibration = Calibration.fit(
        1.0 * (rng.random(20_000) > probability), overconfident, predicted
    )
    np.testing.assert_allclose(calibration.probability(overconfident), probability, atol=0.02)

    noise = np.where(predicted < 0.5, 0.01, 0.1) * rng.uniform(-1, 1, 20_000)
    low, high = Calibration.fit(predicted + noise, probability, predicted).interval(
        np.array([0.2, 0.8])
    )
    np.testing.assert_allclose(high - low, [0.018, 0.18], rtol=0.05)


@pytest.mark.parametrize("rows", [0, 5])
def test_too_few_rows_give_the_whole_range(rows):
    calibration = Calibration.fit(IOU[:rows], IOU[:rows], IOU[:rows])
    np.testing.assert_array_equal(calibration.interval(np.array([0.3])), [[0], [1]])


def test_a_split_is_calibrated_on_neither_its_test_rows_nor_their_gap():
    class Fixed:
        def fit(self, task, train, validation, seed):
            return lambda windows: 0.25 + windows[:, 1, 0] / 3

    time = np.arange(3000) // 30
    splits = VideoSplit(count=4, gap=5, validation=0.2)(0 * time, time)
    honest, tampered = (
        evaluate(Fixed(), WINDOWS, iou, splits, groups={}, seed=0, workers=1).predictions
        for iou in (IOU, np.where(time < 30, 1 - IOU, IOU))
    )
    answers, is_first = ["p_calibrated", "iou_low", "iou_high"], honest["split"] == 0
    pd.testing.assert_frame_equal(honest[is_first][answers], tampered[is_first][answers])
    assert (honest[~is_first][answers] != tampered[~is_first][answers]).any().all()
