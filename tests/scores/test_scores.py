import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from vidoubt.scores.meta import calibration_scores, meta_scores, roc_points
from vidoubt.scores.miou import MeanIoU
from vidoubt.scores.resampling import RowSamples

seeds = st.integers(0, 1000)


def predictions(seed, rows=300):
    rng = np.random.default_rng(seed)
    iou = rng.uniform(-0.4, 1, rows).clip(0)
    # Rounded, so that there are ties.
    guess = (iou + rng.normal(0, 0.2, rows)).clip(0, 1).round(1)
    return pd.DataFrame({"iou": iou, "predicted_iou": guess, "p_false_positive": (1 - guess) ** 4})


def by_sklearn(rows):
    return {
        "acc": metrics.accuracy_score(rows.iou == 0, rows.p_false_positive > 0.5),
        "auroc": metrics.roc_auc_score(rows.iou == 0, rows.p_false_positive),
        "sigma": metrics.root_mean_squared_error(rows.iou, rows.predicted_iou),
        "r2": metrics.r2_score(rows.iou, rows.predicted_iou),
    }


@given(seeds)
def test_pooled_scores_match_sklearn(seed):
    rows = predictions(seed).assign(unit=np.arange(300) // 30)
    ours = {name: estimate.value for name, estimate in meta_scores(rows).items()}
    assert ours == pytest.approx(by_sklearn(rows))


def test_random_splits_give_the_mean_and_deviation_among_them():
    rows = predictions(0).assign(split=np.arange(300) % 3)
    each = pd.DataFrame(by_sklearn(part) for _, part in rows.groupby("split"))
    for name, estimate in meta_scores(rows).items():
        assert (estimate.value, estimate.deviation) == pytest.approx(
            each[name].agg(["mean", "std"])
        )


def test_a_replicate_is_the_score_of_the_rows_that_were_drawn():
    rows = predictions(0).assign(unit=np.arange(300) % 7, iou_low=0.1, iou_high=0.6)
    rows["p_calibrated"] = 1 - rows.predicted_iou
    drawn = rows.loc[rows.index.repeat(RowSamples(rows).weights[5, rows.unit].astype(int))]
    safer = drawn.p_calibrated.to_numpy() <= drawn[["p_calibrated"]].to_numpy()
    gaps = (drawn.p_calibrated - (drawn.iou == 0)).groupby(
        (10 * drawn.p_calibrated // 1).clip(0, 9)
    )
    expected = by_sklearn(drawn) | {
        "aurc": np.mean(safer @ (drawn.iou == 0).astype(float) / safer.sum(axis=1)),
        "ece": gaps.sum().abs().sum() / len(drawn),
    }
    scores = meta_scores(rows) | calibration_scores(rows)
    assert {name: scores[name].replicates[4] for name in expected} == pytest.approx(expected)


def test_r2_is_undefined_where_all_ious_are_equal():
    assert np.isnan(meta_scores(predictions(0).assign(iou=0.3, split=0))["r2"].value)


def test_the_jackknife_leaves_out_units_so_that_repeated_rows_add_no_certainty():
    rows = predictions(0).assign(unit=np.arange(300))
    accuracy = meta_scores(pd.concat([rows] * 10))["acc"]
    binomial = np.sqrt(accuracy.value * (1 - accuracy.value) / 300)
    assert accuracy.deviation == pytest.approx(binomial, rel=0.15)


@given(seeds)
def test_roc_matches_sklearn(seed):
    rows = predictions(seed)
    expected = metrics.roc_curve(rows.iou == 0, rows.p_false_positive, drop_intermediate=False)
    np.testing.assert_allclose(roc_points(rows).T, expected[:2])


def test_miou_pools_frames_and_leaves_out_unlabelled_pixels_and_absent_classes():
    rng = np.random.default_rng(0)
    truth, guess = rng.choice([0, 1, 3, 255], (2, 9, 9)), rng.choice([0, 1, 3], (2, 9, 9))
    score = MeanIoU(5)
    for target, forecast in zip(torch.tensor(truth), torch.tensor(guess), strict=True):
        score.update(target, miou=forecast)
    expected = metrics.jaccard_score(truth[truth != 255], guess[truth != 255], average="macro")
    assert score.finish() == {"miou": pytest.approx(expected)}
