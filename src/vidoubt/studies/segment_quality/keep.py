"""Stage: fit the meta model that is put to use, on all rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from vidoubt.meta.evaluation import calibrate
from vidoubt.meta.fitted import FittedModel
from vidoubt.meta.model import Rows
from vidoubt.store.formats import read_table
from vidoubt.studies.building import build
from vidoubt.studies.segment_quality.outcome import MODEL_FILE
from vidoubt.studies.segment_quality.rows import read_examples


def keep_meta(
    folder: Path,
    *,
    measured: Path,
    tracked: Path | None,
    features: list[tuple[str, list[str]]],
    history: int,
    meta: dict[str, Any],
    split: dict[str, Any],
    seed: int,
    fitted: Path,
    recipe: dict[str, Any],
) -> None:
    """It is calibrated on the test predictions in `fitted`, whose models had not seen their rows.

    A user's own meta model leaves no file.
    """
    names = [name for _, group in features for name in group]
    examples = read_examples(measured, tracked, names, history)
    iou = examples.rows["iou"].to_numpy()
    whole = build(split).whole(*examples.places)
    train, validation = (Rows(examples.windows[rows], iou[rows]) for rows in whole[:2])
    model = FittedModel.fit(build(meta), train, validation, features=names, seed=seed, about=recipe)
    if model.is_storable:
        calibration = calibrate(read_table(fitted / "predictions.parquet"))
        replace(model, calibration=calibration).save(folder / MODEL_FILE)
