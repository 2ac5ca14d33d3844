import numpy as np
import pandas as pd
import pytest

from vidoubt.scores.meta import (
    calibration_scores,
    interval_points,
    reliability_points,
    risk_points,
)

ROWS = pd.DataFrame(
    {
        "split": 0,
        "iou": [0.5, 0.0, 0.9, 0.0],
        "p_false_positive": 0.5,
        "p_calibrated": [0.12, 0.18, 0.12, 1.0],
        "predicted_iou": [0.5, 0.55, 0.5, 0.0],
        "iou_low": [0.4, 0.4, 0.4, 0.0],
        "iou_high": [0.5, 0.7, 0.6, 0.2],
    }
)


def test_scores_match_a_calculation_by_hand():
    scores = {name: each.value for name, each in calibration_scores(ROWS).items()}
    assert scores == pytest.approx(
        {
            "ece": (1 - 0.42) / 4,
            "ece_raw": 0,
            "brier": (2 * 0.12**2 + 0.82**2) / 4,
            "aurc": (0 + 0 + 1 / 3 + 2 / 4) / 4,
            "interval_coverage": 0.5,
            "interval_width": 0.2,
        }
    )


def test_curves_match_a_calculation_by_hand():
    np.testing.assert_allclose(reliability_points(ROWS), [[0.14, 1 / 3, 3], [1, 1, 1]])
    np.testing.assert_allclose(risk_points(ROWS), [[0.5, 0], [0.75, 1 / 3], [1, 0.5]])
    np.testing.assert_allclose(interval_points(ROWS), [[0, 1, 0.2, 1], [1.55 / 3, 1 / 3, 0.2, 3]])
