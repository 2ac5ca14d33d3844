"""What validation predictions may and may not depend on."""

import numpy as np
import pandas as pd
import pytest

from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.linear import Linear
from vidoubt.meta.model import Task
from vidoubt.meta.splits import RandomSplit, VideoSplit
from vidoubt.scores.meta import calibration_scores, meta_scores

RNG = np.random.default_rng(0)
WINDOWS = RNG.normal(size=(3000, 1, 3)).astype(np.float32)
IOU = (0.25 + WINDOWS[:, 0, 0] / 3 + RNG.normal(0, 0.1, 3000)).clip(0, 1).astype(np.float32)
TIME = np.arange(3000) // 30
SPLITS = {
    "videos": VideoSplit(count=4, gap=5, validation=0.3)(TIME // 25, TIME),
    "stretches": VideoSplit(count=3, gap=5, validation=0.3)(0 * TIME, TIME),
    "paper": RandomSplit(count=3, rows=3000, validation=0.3, test=0.2, seed=0)(TIME, TIME),
}
CALIBRATED = ["p_calibrated", "iou_low", "iou_high"]


class Fixed:
    def fit(self, task, train, validation, seed):
        return lambda windows: 0.25 + windows[:, 0, 0] / 3


def run(splits, model=None, iou=IOU):
    model = model or Linear(penalties=[0.01, 0.001])
    return evaluate(model, WINDOWS, iou, splits, groups={}, seed=0, workers=1)


def flipped(rows):
    iou = IOU.copy()
    iou[rows] = np.where(IOU[rows] > 0.3, 0, 0.9)
    return iou


@pytest.mark.parametrize("splits", SPLITS.values(), ids=SPLITS)
def test_every_score_exists_on_the_validation_rows(splits):
    result = run(splits)
    table = result.validation_predictions
    pd.testing.assert_series_equal(table.dtypes, result.predictions.dtypes)
    assert table.index.tolist() == list(range(len(table)))
    for index, own in table.groupby("split"):
        np.testing.assert_array_equal(own["row"], splits.each[index].validation)
        error = np.mean((IOU[own["row"]] - own["predicted_iou"]) ** 2)
        assert error == pytest.approx(result.validation_losses[Task.REGRESS][index], rel=1e-4)
    tested = meta_scores(result.predictions) | calibration_scores(result.predictions)
    for name, score in (meta_scores(table) | calibration_scores(table)).items():
        assert score.value == pytest.approx(tested[name].value, abs=0.03), name


@pytest.mark.parametrize("splits", SPLITS.values(), ids=SPLITS)
def test_a_splits_test_labels_do_not_reach_its_validation_predictions(splits):
    honest = run(splits).validation_predictions
    tampered = run(splits, iou=flipped(splits.each[1].test)).validation_predictions
    is_own = honest["split"] == 1
    pd.testing.assert_frame_equal(honest[is_own], tampered[is_own], check_exact=True)
    assert (honest[~is_own] != tampered[~is_own])[[*Task, *CALIBRATED]].any().all()


def test_no_validation_row_is_calibrated_on_its_own_label():
    splits = SPLITS["videos"]
    rows = splits.each[0].validation
    half = len(rows) // 2
    honest, tampered = (
        run(splits, Fixed(), iou).validation_predictions[CALIBRATED].iloc[: len(rows)]
        for iou in (IOU, flipped(rows[:half]))
    )
    pd.testing.assert_frame_equal(honest.iloc[:half], tampered.iloc[:half], check_exact=True)
    assert (honest.iloc[half:] != tampered.iloc[half:]).any().all()


def test_one_validation_row_is_enough():
    splits = RandomSplit(count=2, rows=100, validation=0.01, test=0.2, seed=0)(TIME, TIME)
    table = run(splits, Fixed()).validation_predictions
    assert table[["iou_low", "iou_high"]].to_numpy().tolist() == [[0, 1], [0, 1]]
