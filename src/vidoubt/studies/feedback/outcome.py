"""What a feedback job leaves in its folder."""

import shutil
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from vidoubt.report.job import Outcome
from vidoubt.scores.resampling import Estimate
from vidoubt.store.formats import read_record, read_table, write_record, write_table


@dataclass(frozen=True, kw_only=True)
class LoopOutcome(Outcome):
    TABLES: ClassVar[tuple[str, ...]] = ("replicates", "timeline")
    DETAILS: ClassVar[tuple[str, ...]] = ("checkpoint", "policy", "ap_rule")

    policy: str
    ap_rule: str
    """In words."""
    films: dict[str, Path]
    """By video."""
    replicates: pd.DataFrame
    """Each score with each unit left out."""
    timeline: pd.DataFrame

    def estimate(self, name: str) -> Estimate:
        """Costs have no replicates."""
        value = self.metrics.get(name)
        replicates = self.replicates.get(name, []) if self.is_jackknifed else []
        return Estimate(np.nan if value is None else value, np.asarray(replicates, np.float64))

    @property
    def is_jackknifed(self) -> bool:
        """Format 1 has a bootstrap over blocks of frames, whose spread is too small to show."""
        return "unit" in self.timeline

    @cached_property
    def units(self) -> list[Hashable]:
        """The frames of each held-out unit."""
        units = self.timeline.groupby("unit" if self.is_jackknifed else "video", sort=False)
        return [(name, *frames) for name, frames in units["frame"]]

    def save(self, folder: Path) -> None:
        for path in self.films.values():
            shutil.copyfile(path, folder / path.name)
        for name in self.TABLES:
            write_table(folder / f"{name}.parquet", getattr(self, name))
        details = {name: getattr(self, name) for name in self.DETAILS}
        films = {video: path.name for video, path in self.films.items()}
        write_record(folder / "details.json", details | {"films": films})
        write_record(folder / "metrics.json", self.metrics)

    @classmethod
    def load(cls, folder: Path) -> Self:
        details = read_record(folder / "details.json")
        details["films"] = {video: folder / name for video, name in details["films"].items()}
        tables = {name: read_table(folder / f"{name}.parquet") for name in cls.TABLES}
        return cls(metrics=read_record(folder / "metrics.json"), **details, **tables)


@dataclass(frozen=True, kw_only=True)
class FeedbackOutcome(LoopOutcome):
    TABLES: ClassVar = (*LoopOutcome.TABLES, "tracks")

    tracks: pd.DataFrame
    quality: Path | None = None
    """The meta model of its detections, which a report does not need."""

    def save(self, folder: Path) -> None:
        if self.quality and self.quality.resolve() != (copy := folder / "quality.npz").resolve():
            shutil.copyfile(self.quality, copy)
        super().save(folder)


@dataclass(frozen=True, kw_only=True)
class ActionOutcome(LoopOutcome):
    TABLES: ClassVar = (*LoopOutcome.TABLES, "tubes", "stills")
    DETAILS: ClassVar = (*LoopOutcome.DETAILS, "flow_checkpoint", "flow")

    flow_checkpoint: str | None
    flow: str | None
    """Where the flow came from, in words."""
    tubes: pd.DataFrame
    stills: pd.DataFrame
    """A few frames of each filmed video, as the sensor sent them."""

    @property
    def checkpoints(self) -> list[str]:
        return [*super().checkpoints, *filter(None, [self.flow_checkpoint])]
