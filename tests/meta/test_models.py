import os
import pkgutil

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_module
from joblib import parallel_config
from omegaconf import OmegaConf

from vidoubt.errors import InputError
from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.model import Naive
from vidoubt.meta.splits import RandomSplit, Splits
from vidoubt.scores.meta import meta_scores

ROWS = 1200
RNG = np.random.default_rng(0)
# The answer lies in feature 0 of the frame before; feature 1 is noise and 2 is constant.
WINDOWS = (RNG.normal(size=(ROWS, 3, 3)) * [1000, 1, 0]).astype(np.float32)
IOU = (0.25 + WINDOWS[:, 1, 0] / 3000).clip(0, 1)
SPLITS = RandomSplit(count=1, rows=ROWS, validation=0.1, test=0.2, seed=0)(IOU, IOU)
MODELS = ["linear", "boosting", "mlp", "lstm"]


def preset(name):
    with initialize_config_module("vidoubt.conf"):
        settings = OmegaConf.to_object(compose(f"meta/{name}").meta)
    return pkgutil.resolve_name(settings.pop("_target_"))(**settings)


def run(model, windows=WINDOWS, iou=IOU, splits=SPLITS, workers=1):
    groups = {"signal": [0], "noise": [1]}
    return evaluate(model, windows, iou, splits, groups=groups, seed=0, workers=workers)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_finds_a_signal_in_the_history(name):
    evaluation = run(preset(name))
    scores = meta_scores(evaluation.predictions)
    assert scores["auroc"].value > 0.98
    assert scores["r2"].value > 0.9
    assert evaluation.predictions["predicted_iou"].between(0, 1).all()
    for importance in evaluation.importance.values():
        assert importance["signal"] > 10 * abs(importance["noise"])


@pytest.mark.parametrize("name", MODELS)
def test_test_rows_change_nothing_about_the_fit(name):
    test = SPLITS.each[0].test
    windows, iou = WINDOWS.copy(), IOU.copy()
    windows[test[1:]] *= 50
    iou[test] = iou[test[::-1]]
    honest, tampered = run(preset(name)), run(preset(name), windows, iou)
    assert tampered.validation_losses == honest.validation_losses
    answers = ["p_false_positive", "predicted_iou"]
    assert tampered.predictions[answers].iloc[0].equals(honest.predictions[answers].iloc[0])


@pytest.mark.parametrize("name", MODELS)
def test_workers_do_not_change_the_results(name):
    large = np.tile(WINDOWS, (30, 1, 1))  # Above 1 MB, workers get a read-only map.
    alone, shared = (run(preset(name), large, workers=workers) for workers in (1, 64))
    pd.testing.assert_frame_equal(alone.predictions, shared.predictions, check_exact=True)
    assert alone.importance == shared.importance


def test_workers_are_processes_even_where_joblib_would_take_threads():
    class NamesItsProcess:
        def fit(self, task, train, validation, seed):
            return lambda windows: np.full(len(windows), os.getpid() / 2**24)

    with parallel_config(backend="threading"):
        answers = run(NamesItsProcess(), workers=2).predictions["predicted_iou"]
    assert os.getpid() not in set(answers * 2**24)


def test_naive_scores_the_majority_share():
    predictions = run(Naive()).predictions
    scores = meta_scores(predictions)
    assert scores["acc"].value == pytest.approx((predictions["iou"] > 0).mean())
    assert scores["auroc"].value == 0.5


@pytest.mark.parametrize(("part", "named"), [("train", "training"), ("test", "test")])
def test_one_class_of_outcome_is_refused(part, named):
    iou = IOU.copy()
    iou[getattr(SPLITS.each[0], part)] = 0.5
    with pytest.raises(InputError, match=f"split 1 has one class of outcome.* {named} segments"):
        run(Naive(), iou=iou, splits=Splits(SPLITS.each, "", None))


@pytest.mark.parametrize("name", ["linear", "mlp"])
def test_a_feature_that_cannot_be_standardised_is_named(name):
    with pytest.raises(InputError, match="Feature 1 holds NaN"):
        run(preset(name), WINDOWS * [1, np.nan, 1])
