"""How uncertain true and false detections are, and how well that tells them apart."""

import numpy as np
import pandas as pd

from vidoubt.scores.meta import auroc
from vidoubt.scores.resampling import Estimate, Jackknife, ratio

UNCERTAINTIES = ("entropy", "information", "box_sigma")

_ROUNDING = 1e-5


def uncertainty_scores(detections: pd.DataFrame, frames: pd.DataFrame) -> dict[str, Estimate]:
    """`detections` have `time`, `score`, `hit` (1, 0 or NaN) and each of `UNCERTAINTIES`.

    Gives each uncertainty's mean over all, true and false detections, and the AUROC with which it
    finds the false ones. That of the score is there to beat, as by a learned `quality`.
    What never varies, as a deterministic detector's box σ, ranks nothing and has no AUROC.
    """
    jackknife = Jackknife.of(frames)
    subsets = {
        "": detections,
        "_tp": detections.query("hit == 1"),
        "_fp": detections.query("hit == 0"),
    }
    sampled = {
        f"{name}{suffix}": ratio(
            jackknife.total(rows["time"], rows[name]), jackknife.total(rows["time"])
        )
        for name in UNCERTAINTIES
        for suffix, rows in subsets.items()
    }
    judged = detections.dropna(subset="hit")
    units, is_false = jackknife.unit_of[judged["time"]], (judged["hit"] == 0).to_numpy()
    is_rated = "quality" in detections and detections["quality"].notna().any()
    trusts = ["score", "quality"] if is_rated else ["score"]
    for name, sign in (dict.fromkeys(UNCERTAINTIES, 1) | dict.fromkeys(trusts, -1)).items():
        doubt = sign * judged[name].to_numpy()
        areas = auroc(doubt, is_false, units, jackknife.weights)
        is_constant = np.allclose(doubt, doubt[:1], rtol=0, atol=_ROUNDING)
        sampled[f"{name}_auroc"] = areas * np.nan if is_constant else areas
    return {name: Estimate.of(each) for name, each in sampled.items()}
