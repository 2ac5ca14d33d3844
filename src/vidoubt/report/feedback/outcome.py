"""What a feedback job leaves in its folder."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from vidoubt.report.job import Outcome
from vidoubt.scores.bootstrap import Estimate, FrameBootstrap
from vidoubt.store.formats import read_record, read_table, write_record, write_table


@dataclass(frozen=True, kw_only=True)
class FeedbackOutcome(Outcome):
    TABLES: ClassVar = ("replicates", "timeline", "tracks")

    policy: str
    ap_rule: str
    """In words."""
    films: dict[str, Path]
    """By video."""
    replicates: pd.DataFrame
    """Each score in each bootstrap sample."""
    timeline: pd.DataFrame
    tracks: pd.DataFrame

    def estimate(self, name: str) -> Estimate:
        value = self.metrics[name]
        return Estimate(np.nan if value is None else value, self.replicates[name].to_numpy())

    @cached_property
    def reach(self) -> float:
        """The deviations to each side that make a 95% interval."""
        return FrameBootstrap(self.timeline).reach

    def pairs_with(self, other: Self) -> bool:
        """Whether both met the same bootstrap samples."""
        places = ["video", "frame", "block"]
        return self.timeline[places].equals(other.timeline[places])

    def save(self, folder: Path) -> None:
        for path in self.films.values():
            shutil.copyfile(path, folder / path.name)
        for name in self.TABLES:
            write_table(folder / f"{name}.parquet", getattr(self, name))
        details = {name: getattr(self, name) for name in ("checkpoint", "policy", "ap_rule")}
        films = {video: path.name for video, path in self.films.items()}
        write_record(folder / "details.json", details | {"films": films})
        write_record(folder / "metrics.json", self.metrics)

    @classmethod
    def load(cls, folder: Path) -> Self:
        details = read_record(folder / "details.json")
        details["films"] = {video: folder / name for video, name in details["films"].items()}
        tables = {name: read_table(folder / f"{name}.parquet") for name in cls.TABLES}
        return cls(metrics=read_record(folder / "metrics.json"), **details, **tables)
