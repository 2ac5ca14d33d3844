"""How uncertain true and false detections are, and how well that tells them apart."""

import numpy as np
import pandas as pd

from vidoubt.scores.meta import auroc
from vidoubt.scores.resampling import Estimate, Jackknife

UNCERTAINTIES = ("entropy", "information", "box_sigma")

_ROUNDING = 1e-5


def uncertainty_scores(detections: pd.DataFrame, frames: pd.DataFrame) -> dict[str, Estimate]:
    """Average each uncertainty, and compute the AUROC with which it finds false detections.

    Args:
        detections: Has `time`, `score`, `hit` (1, 0 or NaN), each of `UNCERTAINTIES`, and
            perhaps a learned `quality`.
        frames: Row i is time i.

    Returns:
        Each uncertainty's mean over all, true (`_tp`) and false (`_fp`) detections, and its
        `_auroc`, beside that of `score` and `quality`. What is constant, as a deterministic
        detector's box σ, has NaN for its AUROC.
    """
    jackknife = Jackknife.of(frames)
    subsets = {
        "": detections,
        "_tp": detections.query("hit == 1"),
        "_fp": detections.query("hit == 0"),
    }
    scores = {
        f"{name}{suffix}": jackknife.mean(rows["time"], rows[name])
        for name in UNCERTAINTIES
        for suffix, rows in subsets.items()
    }
    scored = detections.dropna(subset="hit")
    units, is_false = jackknife.unit_of[scored["time"]], (scored["hit"] == 0).to_numpy()
    has_quality = "quality" in detections and detections["quality"].notna().any()
    confidences = ["score", "quality"] if has_quality else ["score"]
    for name, sign in (dict.fromkeys(UNCERTAINTIES, 1) | dict.fromkeys(confidences, -1)).items():
        doubt = sign * scored[name].to_numpy()
        areas = auroc(doubt, is_false, units, jackknife.weights)
        if np.allclose(doubt, doubt[:1], rtol=0, atol=_ROUNDING):
            areas = areas * np.nan
        scores[f"{name}_auroc"] = jackknife.estimate(areas, scored["time"])
    return scores
