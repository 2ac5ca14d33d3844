import json
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from vidoubt.errors import InputError
from vidoubt.meta.boosting import Boosting
from vidoubt.meta.calibration import Calibration
from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.linear import Linear
from vidoubt.meta.model import Naive, Rows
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


def test_stored_models_need_no_torch(tmp_path):
    for name in ("linear", "boosting", "lstm"):
        fitted(name).save(tmp_path / name)
    code = "import sys, vidoubt.monitor; from vidoubt.meta.fitted import FittedModel as F; "
    code += "F.load('linear'); F.load('boosting'); F.load('lstm'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"False"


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
    np.savez(path, record=np.frombuffer(json.dumps({"format_version": 99}).encode(), np.uint8))
    with pytest.raises(InputError, match="Upgrade vidoubt"):
        FittedModel.load(path)
    with pytest.raises(InputError, match="no such file"):
        FittedModel.load(tmp_path / "absent")


def test_misuse_is_named(tmp_path):
    with pytest.raises(InputError, match=r"\(1400, 2, 3\); got \(1400, 1, 3\)"):
        fitted("linear").predict(TEST.windows[:, :1])
    with pytest.raises(InputError, match="can be saved"):
        fitted("naive").save(tmp_path / "model")
    replace(fitted("linear"), window_shape=(5, 3)).save(tmp_path / "model")
    with pytest.raises(InputError, match="damaged"):
        FittedModel.load(tmp_path / "model")
    all_true = TRAIN._replace(target=TRAIN.target + 1)
    with pytest.raises(InputError, match="all 600 have IoU > 0"):
        FittedModel.fit(Naive(), all_true, VALIDATION, features=[], seed=0, about={})


def test_calibration_undoes_overconfidence_and_fits_each_band():
    rng = np.random.default_rng(1)
    chance, predicted = rng.uniform(0.01, 0.99, (2, 20_000))
    overconfident = chance**3 / (chance**3 + (1 - chance) ** 3)
    calibration = Calibration.fit(1.0 * (rng.random(20_000) > chance), overconfident, predicted)
    np.testing.assert_allclose(calibration.probability(overconfident), chance, atol=0.02)

    noise = np.where(predicted < 0.5, 0.01, 0.1) * rng.uniform(-1, 1, 20_000)
    low, high = Calibration.fit(predicted + noise, chance, predicted).interval(np.array([0.2, 0.8]))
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
