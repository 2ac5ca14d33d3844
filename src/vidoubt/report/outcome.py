"""What a job leaves in its folder: all that a report needs, with no tie to the cache."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.report.cases import Case
from vidoubt.store.formats import read_record, read_table, write_record, write_table

Metrics = dict[str, float | None]

_DETAILS = ("split", "checkpoint", "classes", "baselines", "validation_losses", "importance")
_MAPS = Case._fields[1:]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    metrics: Metrics
    baselines: dict[str, Metrics]
    split: str
    """How rows were split, in words."""
    checkpoint: str | None
    classes: list[str]
    validation_losses: dict[str, list[float]]
    importance: dict[str, dict[str, float]]
    predictions: pd.DataFrame
    cases: list[Case]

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
        write_record(folder / "metrics.json", self.metrics)

    @classmethod
    def load(cls, folder: Path) -> "Outcome":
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
            **details,
        )


@dataclass(frozen=True, kw_only=True)
class Job:
    """Has an outcome, an error, or both if only the logging failed."""

    launch: str
    overrides: dict[str, str]
    data: str
    meta: str
    error: str | None = None
    outcome: Outcome | None = None

    def save(self, folder: Path) -> None:
        (folder / "metrics.json").unlink(missing_ok=True)
        if self.outcome:
            self.outcome.save(folder)
        # Written last: a folder that has it is complete.
        write_record(folder / "job.json", {k: v for k, v in vars(self).items() if k != "outcome"})

    @classmethod
    def load(cls, folder: Path) -> "Job":
        record = read_record(folder / "job.json")
        has_outcome = (folder / "metrics.json").exists()
        return cls(**record, outcome=Outcome.load(folder) if has_outcome else None)
