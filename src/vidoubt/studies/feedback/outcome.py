"""The outcome of a closed loop over the held-out videos, and the feedback study's own."""

import shutil
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from vidoubt.report.job import DETAILS, Outcome, read_metrics
from vidoubt.scores.resampling import Estimate, stored_estimate
from vidoubt.store.formats import read_record, read_table, write_table


@dataclass(frozen=True, kw_only=True)
class LoopOutcome(Outcome):
    """Scores with their replicates, each frame's figures, and videos of what the sensor sent."""

    FILES: ClassVar[tuple[str, ...]] = (
        *(f"sent_{'[0-9]' * digits}.mp4" for digits in range(1, 5)),
        *("replicates.parquet", "timeline.parquet"),
    )
    """Each Parquet file holds the field of its name."""
    REPORT_TABLES = ("table", "gains", "gains_over_none", "grid", "uncertainty", "cost")

    policy: str
    ap_rule: str
    """In words."""
    films: dict[str, Path]
    """By video."""
    replicates: pd.DataFrame
    """Each score with each unit left out."""
    timeline: pd.DataFrame

    def estimate(self, key: str) -> Estimate:
        if not self.is_jackknifed:
            return super().estimate(key)
        return stored_estimate(key, self.metrics.get(key), self.replicates)

    @property
    def is_jackknifed(self) -> bool:
        """False for format 1, whose bootstrap over blocks of frames understates the spread."""
        return "unit" in self.timeline

    @cached_property
    def units(self) -> list[Hashable]:
        """The frames of each held-out unit."""
        units = self.timeline.groupby("unit" if self.is_jackknifed else "video", sort=False)
        return [(name, *frames) for name, frames in units["frame"]]

    @property
    def details(self) -> dict[str, Any]:
        films = {video: path.name for video, path in self.films.items()}
        return super().details | {"policy": self.policy, "ap_rule": self.ap_rule, "films": films}

    def save(self, folder: Path) -> None:
        super().save(folder)
        for path in self.films.values():
            shutil.copyfile(path, folder / path.name)
        for path in self._tables(folder):
            write_table(path, getattr(self, path.stem))

    @classmethod
    def load(cls, folder: Path) -> Self:
        fields = read_record(folder / DETAILS)
        fields["films"] = {video: folder / name for video, name in fields["films"].items()}
        fields |= {path.stem: read_table(path) for path in cls._tables(folder)}
        return cls(metrics=read_metrics(folder), **fields)

    @classmethod
    def _tables(cls, folder: Path) -> list[Path]:
        return [folder / name for name in cls.FILES if name.endswith(".parquet")]


@dataclass(frozen=True, kw_only=True)
class FeedbackOutcome(LoopOutcome):
    FILES = (*LoopOutcome.FILES, "tracks.parquet", "quality.npz")

    tracks: pd.DataFrame
    quality: Path | None = None
    """The meta model of its detections, which a report does not need."""

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.quality:
            shutil.copyfile(self.quality, folder / "quality.npz")
