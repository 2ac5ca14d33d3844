"""What a segment-quality job leaves in its folder."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from vidoubt.report.job import Metrics, Outcome
from vidoubt.report.segments.cases import Case
from vidoubt.store.formats import read_record, read_table, write_record, write_table

MODEL_FILE = "meta_model.npz"

_DETAILS = (
    *("split", "checkpoint", "classes", "validation_losses", "importance"),
    *("baselines", "baseline_replicates"),
)
_MAPS = Case._fields[1:]


@dataclass(frozen=True, kw_only=True)
class SegmentOutcome(Outcome):
    baselines: dict[str, Metrics]
    baseline_replicates: dict[str, dict[str, list[float | None]]] = field(default_factory=dict)
    """Each baseline's scores with each unit left out. Format 1 has none."""
    split: str
    """How rows were split, in words."""
    classes: list[str]
    validation_losses: dict[str, list[float]]
    importance: dict[str, dict[str, float]]
    predictions: pd.DataFrame
    cases: list[Case]
    meta_model: Path | None = None

    def save(self, folder: Path) -> None:
        details = {name: getattr(self, name) for name in _DETAILS}
        write_record(folder / "details.json", details | {"cases": [c.caption for c in self.cases]})
        write_table(folder / "predictions.parquet", self.predictions)
        maps = {
            f"{index}_{name}": getattr(case, name)
            for index, case in enumerate(self.cases)
            for name in _MAPS
        }
        np.savez_compressed(folder / "cases.npz", **maps)
        if self.meta_model != (copy := folder / MODEL_FILE):
            copy.unlink(missing_ok=True)
            if self.meta_model:
                shutil.copyfile(self.meta_model, copy)
        write_record(folder / "metrics.json", self.metrics)

    @classmethod
    def load(cls, folder: Path) -> Self:
        details = read_record(folder / "details.json")
        with np.load(folder / "cases.npz") as maps:
            cases = [
                Case(caption, *(maps[f"{index}_{name}"] for name in _MAPS))
                for index, caption in enumerate(details.pop("cases"))
            ]
        return cls(
            metrics=read_record(folder / "metrics.json"),
            predictions=read_table(folder / "predictions.parquet"),
            cases=cases,
            meta_model=folder / MODEL_FILE if (folder / MODEL_FILE).exists() else None,
            **details,
        )
