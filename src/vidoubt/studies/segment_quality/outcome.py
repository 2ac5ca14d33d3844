"""The outcome of a segment-quality job: test predictions, baselines and example frames."""

import re
import shutil
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from vidoubt.arrays import Heatmap, Labels
from vidoubt.report.job import DETAILS, Metrics, Outcome, read_metrics
from vidoubt.scores.meta import calibration_scores, meta_scores
from vidoubt.scores.resampling import AmongSplits, CrossValidated, Estimate
from vidoubt.store.formats import read_record, read_table, write_table
from vidoubt.store.maps import MapReader

_WORST = 4


class Case(NamedTuple):
    """An example frame for the report. Its IoU maps are NaN where a segment was not scored."""

    caption: str
    prediction: Labels
    truth: Labels
    true_iou: Heatmap
    predicted_iou: Heatmap


def pick_cases(predictions: pd.DataFrame, maps_path: Path) -> list[Case]:
    """Pick the frames whose predicted IoU is furthest off, then the median and the best one."""
    segments = predictions.groupby(["time", "segment"])[["iou", "predicted_iou"]].mean()
    errors = (segments["iou"] - segments["predicted_iou"]).abs().groupby("time").mean()
    errors = errors.sort_values(ascending=False, kind="stable")
    places = predictions.drop_duplicates("time").set_index("time")
    count = len(errors)
    cases = []
    with MapReader(maps_path) as maps:
        for rank in sorted({*range(min(_WORST, count)), count // 2, count - 1}):
            time = errors.index[rank]
            ids = maps.read(time, "ids")
            # The extra row is NaN, and serves the pixels whose id is -1.
            by_id = segments.loc[time].reindex(range(ids.max() + 2)).astype(np.float16)
            caption = (
                f"{places['video'][time]}, frame {places['frame'][time]}: predicted IoU is off by "
                f"{errors[time]:.3f} on average (rank {rank + 1} of {count})"
            )
            labels = (maps.read(time, name) for name in ("prediction", "truth"))
            cases.append(Case(caption, *labels, *(by_id[name].to_numpy()[ids] for name in by_id)))
    return cases


MODEL_FILE = "meta_model.npz"

_DETAILS = (
    *("split", "checkpoint", "classes", "validation_losses", "importance"),
    *("baselines", "baseline_replicates"),
)
_FORMER_NOTE = re.compile(r" (Test predictions are pooled|Scores are means); ± .*")
_MAPS = Case._fields[1:]


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """A meta model's predictions for its test rows, and their scores."""

    predictions: pd.DataFrame

    @cached_property
    def units(self) -> list[Hashable]:
        """Each held-out unit's first video or, under the paper's split, the splits' numbers."""
        if "unit" not in self.predictions:
            return self.predictions["split"].unique().tolist()
        return self.predictions.drop_duplicates("unit")["video"].tolist()

    def estimate(self, key: str) -> Estimate:
        return self._scores.get(key) or self._calibration_scores[key]

    @cached_property
    def _scores(self) -> dict[str, Estimate]:
        return meta_scores(self.predictions)

    @cached_property
    def _calibration_scores(self) -> dict[str, Estimate]:
        return calibration_scores(self.predictions)


@dataclass(frozen=True, kw_only=True)
class SegmentOutcome(Predictions, Outcome):
    FILES = ("predictions.parquet", "cases.npz", MODEL_FILE)
    REPORT_TABLES = (
        *("table", "features", "gains", "changes", "models"),
        *("grid", "calibration", "baselines", "network"),
    )

    baselines: dict[str, Metrics]
    baseline_replicates: dict[str, dict[str, list[float | None]]] = field(default_factory=dict)
    """Each baseline's scores with each unit left out. Format 1 has none."""
    split: str
    """How rows were split, in words."""
    classes: list[str]
    validation_losses: dict[str, list[float]]
    importance: dict[str, dict[str, float]]
    cases: list[Case]
    meta_model: Path | None = None

    def estimate(self, key: str) -> Estimate:
        try:
            return super().estimate(key)
        except KeyError:  # Such as the network's mIoU, which has no replicates.
            return Outcome.estimate(self, key)

    def baseline(self, name: str, key: str) -> Estimate:
        value = self.baselines.get(name, {}).get(key)
        replicates = self.baseline_replicates.get(name, {}).get(key, [])
        kind = CrossValidated if "unit" in self.predictions else AmongSplits
        return kind(np.nan if value is None else value, np.array(replicates, np.float64))

    @property
    def models(self) -> list[tuple[str, str]]:
        return super().models + ([("Meta model", str(self.meta_model))] if self.meta_model else [])

    @property
    def details(self) -> dict[str, Any]:
        captions = [case.caption for case in self.cases]
        return {name: getattr(self, name) for name in _DETAILS} | {"cases": captions}

    def save(self, folder: Path) -> None:
        super().save(folder)
        write_table(folder / "predictions.parquet", self.predictions)
        maps = {
            f"{index}_{name}": getattr(case, name)
            for index, case in enumerate(self.cases)
            for name in _MAPS
        }
        np.savez_compressed(folder / "cases.npz", **maps)
        if self.meta_model:
            shutil.copyfile(self.meta_model, folder / MODEL_FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        details = read_record(folder / DETAILS)
        predictions = read_table(folder / "predictions.parquet")
        if "block" in predictions:
            predictions = _with_units(predictions)
        # Format 1 went on to describe its own ±.
        details["split"] = _FORMER_NOTE.sub("", details["split"])
        with np.load(folder / "cases.npz") as maps:
            cases = [
                Case(caption, *(maps[f"{index}_{name}"] for name in _MAPS))
                for index, caption in enumerate(details.pop("cases"))
            ]
        return cls(
            metrics=read_metrics(folder),
            predictions=predictions,
            cases=cases,
            meta_model=folder / MODEL_FILE if (folder / MODEL_FILE).exists() else None,
            **details,
        )


def _with_units(predictions: pd.DataFrame) -> pd.DataFrame:
    """Add the held-out units to predictions of format 1, which has blocks of frames instead."""
    are_whole = predictions.groupby("video")["split"].nunique().max() == 1
    return predictions.assign(unit=pd.factorize(predictions["video" if are_whole else "split"])[0])
