import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from vidoubt.scores.uncertainty import UNCERTAINTIES, uncertainty_scores

FRAMES = pd.DataFrame({"video": "v", "unit": np.arange(40) // 10})


def test_true_and_false_detections_are_scored_apart():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((200, 4)).round(1), columns=["score", *UNCERTAINTIES])
    rows = rows.assign(time=rng.integers(40, size=200), hit=rng.choice([0, 1, np.nan], 200))
    scores, judged = uncertainty_scores(rows, FRAMES), rows.dropna()
    assert scores["entropy"].value == pytest.approx(rows["entropy"].mean())
    assert scores["entropy_fp"].value == pytest.approx(rows["entropy"][rows["hit"] == 0].mean())
    assert scores["box_sigma_tp"].value == pytest.approx(rows["box_sigma"][rows["hit"] == 1].mean())
    for name, sign in (("entropy", 1), ("information", 1), ("score", -1)):
        expected = roc_auc_score(judged["hit"] == 0, sign * judged[name])
        assert scores[f"{name}_auroc"].value == pytest.approx(expected)
    assert all(np.isnan(each.value) for each in uncertainty_scores(rows[:0], FRAMES).values())


def test_an_uncertainty_that_never_varies_has_no_auroc():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"time": range(40), "score": rng.random(40), "hit": np.arange(40) % 2})
    rows = rows.assign(entropy=rows["score"], box_sigma=0.0, information=1e-7 * rng.random(40))
    scores = uncertainty_scores(rows, FRAMES)
    is_left_out = [np.isnan(scores[f"{name}_auroc"].value) for name in UNCERTAINTIES]
    assert is_left_out == [False, True, True]
