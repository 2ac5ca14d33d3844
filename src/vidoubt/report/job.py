"""What a job leaves in its folder: all that a report needs, with no tie to the cache."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from vidoubt.store.formats import read_record, write_record

Metrics = dict[str, float | None]

_OUTCOMES = {
    "segment_quality": "vidoubt.report.segments.outcome.SegmentOutcome",
    "feedback": "vidoubt.report.feedback.outcome.FeedbackOutcome",
    "action_feedback": "vidoubt.report.feedback.outcome.ActionOutcome",
}


@dataclass(frozen=True, kw_only=True)
class Outcome(ABC):
    metrics: Metrics
    checkpoint: str | None

    @property
    def checkpoints(self) -> list[str]:
        return [self.checkpoint] if self.checkpoint else []

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes `metrics.json` last."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...


@dataclass(frozen=True, kw_only=True)
class Job:
    """Has an outcome, an error, or both if only the logging failed."""

    launch: str
    overrides: dict[str, str]
    data: str
    study: str = "segment_quality"
    meta: str = ""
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
        job = cls(**read_record(folder / "job.json"))
        if not (folder / "metrics.json").exists():
            return job
        return replace(job, outcome=pkgutil.resolve_name(_OUTCOMES[job.study]).load(folder))
