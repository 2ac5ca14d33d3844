"""Stage: fit and test one meta model on columns picked from the stored tables."""

from pathlib import Path
from typing import Any

from vidoubt.meta.evaluation import evaluate
from vidoubt.scores.meta import calibration_scores, meta_scores
from vidoubt.scores.resampling import flatten
from vidoubt.store.cache import unkeyed
from vidoubt.store.formats import write_record, write_table
from vidoubt.studies.building import build
from vidoubt.studies.segment_quality.rows import read_examples


@unkeyed("workers")
def fit_meta(
    folder: Path,
    *,
    measured: Path,
    tracked: Path | None,
    features: list[tuple[str, list[str]]],
    history: int,
    meta: dict[str, Any],
    split: dict[str, Any],
    seed: int,
    workers: int,
) -> None:
    """`features` are column names in named groups."""
    names = [name for _, group in features for name in group]
    examples = read_examples(measured, tracked, names, history)
    rows, splits = examples.rows, build(split)(*examples.places)
    evaluation = evaluate(
        build(meta),
        examples.windows,
        rows["iou"].to_numpy(),
        splits,
        groups={title: [names.index(name) for name in group] for title, group in features},
        seed=seed,
        workers=workers,
    )
    tested = evaluation.predictions
    places = rows[["video", "frame", "time", "segment", "label"]].iloc[tested.pop("row")]
    write_table(folder / "predictions.parquet", places.reset_index(drop=True).join(tested))
    counts = {"segments": len(rows), "false_positives": int((rows["iou"] == 0).sum())}
    scores = meta_scores(tested) | calibration_scores(tested)
    write_record(folder / "metrics.json", flatten(scores) | counts)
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
