"""Stage: fit and test one meta model on columns picked from the stored tables."""

from pathlib import Path
from typing import Any

import pandas as pd

from vidoubt.errors import InputError
from vidoubt.meta.evaluation import evaluate
from vidoubt.meta.history import history_windows
from vidoubt.scores.bootstrap import flatten
from vidoubt.scores.meta import meta_scores
from vidoubt.store.formats import read_table, write_record, write_table
from vidoubt.studies.building import build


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
    """`features` are column names in named groups. `tracked` is needed only for a history."""
    names = [name for _, group in features for name in group]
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

    splits = build(split)(pd.factorize(rows["video"])[0], rows["time"].to_numpy())
    evaluation = evaluate(
        build(meta),
        history_windows(rows, tracks, names, history),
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
    write_record(folder / "metrics.json", flatten(meta_scores(tested)) | counts)
    write_record(
        folder / "fit.json",
        {
            "split": splits.description,
            "validation_losses": evaluation.validation_losses,
            "importance": evaluation.importance,
        },
    )
