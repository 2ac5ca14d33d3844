"""The stages that fit meta models, on columns picked from the stored tables."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.errors import InputError
from vidoubt.meta.evaluation import calibrate, evaluate
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.history import Windows, history_windows
from vidoubt.meta.model import Rows
from vidoubt.scores.meta import calibration_scores, meta_scores
from vidoubt.scores.resampling import Estimate, flatten
from vidoubt.segments.features import FeatureGroups, FeatureSpec
from vidoubt.store.cache import unkeyed
from vidoubt.store.formats import read_table, write_record, write_table
from vidoubt.studies.building import build
from vidoubt.studies.config import Node

FINAL_MODEL = "meta_model.npz"


class Examples(NamedTuple):
    """The segments that a meta model learns from, and their features."""

    rows: pd.DataFrame
    windows: Windows

    @property
    def places(self) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """What a split takes: each row's video and time, as the frames' content shows them."""
        return pd.factorize(self.rows["unit"])[0], self.rows["position"].to_numpy()


@dataclass(frozen=True, kw_only=True)
class MetaSetup:
    """All that a meta model's fit depends on."""

    measured: Path
    tracked: Path | None
    """Needed only for a history."""
    features: FeatureGroups
    history: int
    meta: Node
    split: Node
    seed: int

    def cache_key(self) -> dict[str, Any]:
        return vars(self)

    @property
    def columns(self) -> list[str]:
        return [name for _, group in self.features for name in group]

    def examples(self) -> Examples:
        return read_examples(self.measured, self.tracked, self.columns, self.history)


@unkeyed("workers")
def fit_meta(folder: Path, *, setup: MetaSetup, workers: int) -> None:
    """Stage: fit a meta model on every split, and score its test and validation predictions."""
    examples, columns = setup.examples(), setup.columns
    splits = build(setup.split, "split")(*examples.places)
    evaluation = evaluate(
        build(setup.meta, "meta"),
        examples.windows,
        examples.rows["iou"].to_numpy(),
        splits,
        groups={title: list(map(columns.index, group)) for title, group in setup.features},
        seed=setup.seed,
        workers=workers,
    )
    tested, validated = evaluation.predictions, evaluation.validation_predictions
    places = examples.rows[["video", "frame", "time", "segment", "label"]].iloc[tested.pop("row")]
    write_table(folder / "predictions.parquet", places.reset_index(drop=True).join(tested))

    scores = _scores(tested)
    validation = flatten(_scores(validated)) | _counts(validated.drop_duplicates("row"))
    metrics = flatten(scores) | _counts(examples.rows)
    write_record(folder / "metrics.json", metrics | {f"val_{k}": v for k, v in validation.items()})
    replicates = {name: score.replicates.tolist() for name, score in scores.items()}
    write_record(folder / "replicates.json", replicates)
    write_record(
        folder / "fit.json",
        {
            "split": splits.description,
            "validation_losses": evaluation.validation_losses,
            "importance": evaluation.importance,
        },
    )


def fit_final_model(folder: Path, *, setup: MetaSetup, fitted: Path, spec: FeatureSpec) -> None:
    """Stage: fit on all rows the meta model that `Monitor` uses. A user's own leaves no file.

    It is calibrated on the test predictions in `fitted`, whose models had not seen their rows.
    """
    examples = setup.examples()
    iou = examples.rows["iou"].to_numpy()
    whole = build(setup.split, "split").whole(*examples.places)
    train, validation = (Rows(examples.windows[rows], iou[rows]) for rows in whole[:2])
    model = FittedModel.fit(
        build(setup.meta, "meta"),
        train,
        validation,
        features=setup.columns,
        seed=setup.seed,
        about=spec._asdict(),
    )
    if model.is_storable:
        calibration = calibrate(read_table(fitted / "predictions.parquet"))
        replace(model, calibration=calibration).save(folder / FINAL_MODEL)


def read_examples(measured: Path, tracked: Path | None, names: list[str], history: int) -> Examples:
    """Read the columns `names` of the segments that have an interior and a labelled pixel."""
    needed = list(dict.fromkeys(["time", "segment", "label", "S_in", "iou", *names]))
    rows = read_table(measured / "segments.parquet", needed)
    rows = rows.join(read_table(measured / "frames.parquet"), on="time")
    tracks = None
    if tracked:
        rows = rows.join(read_table(tracked / "track_ids.parquet"))
        tracks = read_table(tracked / "tracks.parquet", ["time", "track", *names])
    rows = rows[(rows["S_in"] > 0) & rows["iou"].notna()]
    if rows.empty:
        raise InputError("data: no segment has both an interior and a labelled pixel.")
    return Examples(rows, history_windows(rows, tracks, names, history))


def _scores(predictions: pd.DataFrame) -> dict[str, Estimate]:
    return meta_scores(predictions) | calibration_scores(predictions)


def _counts(rows: pd.DataFrame) -> dict[str, float]:
    return {"segments": len(rows), "false_positives": int((rows["iou"] == 0).sum())}
