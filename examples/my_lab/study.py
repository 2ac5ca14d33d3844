"""A study: how many pixels stay the same over a number of frames."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import ClassVar

from vidoubt.bounds import Count
from vidoubt.data import LabelSet
from vidoubt.report.job import Outcome
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.config import Node, StudyConfig
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.study import Direction, Study


@dataclass(frozen=True, kw_only=True)
class StillnessConfig(StudyConfig):
    data: Node
    lag: Count


class Stillness(Study[StillnessConfig]):
    name = "stillness"
    schema = StillnessConfig
    objectives: ClassVar[dict[str, Direction]] = {"val_unchanged": "maximize"}

    @property
    def data(self) -> DataSource:
        return DataSource.of(self.config, self.config.data)

    def run(self, logger: JobLogger) -> Outcome:
        folder = self.cache.run(compare_frames, data=self.data, lag=self.config.lag)
        return Outcome(metrics=read_record(folder / "scores.json"))


def compare_frames(folder: Path, *, data: DataSource, lag: int) -> None:
    """Stage: it runs again only if the data, `lag` or this module changes."""
    videos = data.open(LabelSet).videos
    scores = {
        name: fmean(
            (video.read(earlier) == video.read(later)).mean()
            for video in videos[split]
            for earlier, later in zip(video.numbers, video.numbers[lag:], strict=False)
        )
        for name, split in {"unchanged": "held_out", "val_unchanged": "validation"}.items()
    }
    write_record(folder / "scores.json", scores)
