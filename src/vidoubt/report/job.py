"""What a job leaves in its folder: all that a report needs, with no tie to the cache."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from vidoubt.store.formats import read_record, write_record

Metrics = dict[str, float | None]

UNFINISHED = "It has not finished: it was killed, ran out of disk space, or is still running."

RECORD = "job.json"

_FILES = (
    *("metrics.json", "details.json", "provenance.json"),
    *(f"{name}.npz" for name in ("cases", "meta_model", "quality")),
    *(f"{name}.parquet" for name in ("predictions", "replicates", "timeline", "tracks")),
    *("tubes.parquet", "stills.parquet", RECORD),
)
_RECORDED = ("launch", "overrides", "data", "study", "meta", "error")


def job_files(folder: Path) -> list[Path]:
    """Those there that have a name which a job of any study writes. The record comes last."""
    films = sorted(path for path in folder.glob("sent_*.mp4") if path.stem[5:].isdecimal())
    return [
        *films,
        *(path for name in _FILES if (path := folder / name).exists(follow_symlinks=False)),
    ]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a study's `run` returns. A subclass stores more than the scores."""

    metrics: Metrics
    checkpoint: str | None = None

    @property
    def checkpoints(self) -> list[str]:
        return [self.checkpoint] if self.checkpoint else []

    def save(self, folder: Path) -> None:
        """Writes `metrics.json` last."""
        write_record(folder / "metrics.json", self.metrics)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(metrics=read_record(folder / "metrics.json"))


OutcomeOf = Callable[[str], type[Outcome]]
"""Gives the kind of outcome that a study of this name leaves."""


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
    provenance: dict[str, Any] | None = None
    """Its config, code, packages and, once it has finished, its data and cache entries."""
    folder: Path | None = None
    """Where it was loaded from."""

    def save(self, folder: Path) -> None:
        (folder / "metrics.json").unlink(missing_ok=True)
        if self.provenance:
            write_record(folder / "provenance.json", self.provenance)
        if self.outcome:
            self.outcome.save(folder)
        self.save_record(folder)

    def save_record(self, folder: Path) -> None:
        write_record(folder / RECORD, {name: getattr(self, name) for name in _RECORDED})

    @classmethod
    def load(cls, folder: Path, outcome_of: OutcomeOf) -> Job:
        job = cls(**read_record(folder / RECORD), folder=folder)
        if not (folder / "metrics.json").exists():
            return job
        provenance = folder / "provenance.json"
        return replace(
            job,
            outcome=outcome_of(job.study).load(folder),
            provenance=read_record(provenance) if provenance.exists() else None,
        )
