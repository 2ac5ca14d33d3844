"""A job's folder: its record, its provenance and its outcome. A report needs nothing else."""

import filecmp
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np

from vidoubt.scores.resampling import Estimate
from vidoubt.store.backups import refuse_to_replace
from vidoubt.store.formats import read_record, read_record_if_any, write_record

Metrics = dict[str, float | None]

RECORD = "job.json"
DETAILS = "details.json"
UNFINISHED = "It has not finished: it was killed, ran out of disk space, or is still running."

_METRICS = "metrics.json"
_PROVENANCE = "provenance.json"
_RECORDED = ("launch", "overrides", "data", "study", "meta", "error")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What a study's `run` returns. To store more, subclass it and extend `save` and `load`.

    Attributes:
        metrics: Scores by name, with None for an undefined one. `val_<score>` is on validation
            data, and only such a score can be an `objective`.
        checkpoint: The path of the network that was used, if any.

    Example:
        >>> Outcome(metrics={"val_loss": 0.25, "loss": 0.5}).estimate("loss").value
        0.5
    """

    FILES: ClassVar[tuple[str, ...]] = ()
    """Glob patterns for the files that a subclass saves. A launch then refuses a folder that has
    such a file of the user's before it starts; otherwise the job refuses when it ends."""
    REPORT_TABLES: ClassVar[tuple[str, ...]] = ("table",)
    """The names of the tables that the study's report may write, for the same check."""

    metrics: Metrics
    checkpoint: str | None = None

    @property
    def units(self) -> Sequence[Hashable]:
        """The held-out units, such as videos, that an estimate's replicates leave out in turn."""
        return []

    def estimate(self, key: str) -> Estimate:
        """Return a score with its jackknife replicates. By default there are none."""
        value = self.metrics.get(key)
        return Estimate(np.nan if value is None else value, np.empty(0))

    @property
    def models(self) -> list[tuple[str, str]]:
        """A label and a path for each model that can be used again. The terminal lists them."""
        return [("Checkpoint", self.checkpoint)] if self.checkpoint else []

    @property
    def details(self) -> dict[str, Any]:
        """The content of `details.json`."""
        return {"checkpoint": self.checkpoint}

    def save(self, folder: Path) -> None:
        """Write into an empty folder, whose files then move to the job's."""
        # JSON takes neither NumPy's scalars nor torch's.
        plain = {
            key: v.tolist() if v is not None and hasattr(v, "tolist") else v
            for key, v in self.metrics.items()
        }
        write_record(folder / _METRICS, plain)
        write_record(folder / DETAILS, self.details)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        checkpoint = read_record_if_any(folder / DETAILS).get("checkpoint")
        return cls(metrics=read_metrics(folder), checkpoint=checkpoint)


OutcomeOf = Callable[[str], type[Outcome]]
"""Gives the outcome class of the study with this name."""


def read_metrics(folder: Path) -> Metrics:
    return read_record(folder / _METRICS)


@dataclass(frozen=True, kw_only=True)
class Job:
    """One job of a launch. It has an outcome, an error, or both if it failed after saving."""

    launch: str
    overrides: dict[str, str]
    data: str
    """The name of its dataset, for captions."""
    study: str = "segment_quality"  # The oldest records name none.
    meta: str = ""
    error: str | None = None
    outcome: Outcome | None = None
    provenance: dict[str, Any] | None = None
    """Its config, objective, code, packages and, once it has finished, data and cache entries."""
    folder: Path | None = None
    """Where it was loaded from."""

    def save(self, folder: Path) -> None:
        """Write the job's folder. `metrics.json` is there only if the whole outcome is."""
        (folder / _METRICS).unlink(missing_ok=True)
        if self.provenance:
            write_record(folder / _PROVENANCE, self.provenance)
        if self.outcome:
            with TemporaryDirectory(prefix=".vidoubt-", dir=folder) as temporary:
                self.outcome.save(Path(temporary))
                self._move_in(Path(temporary), folder)
        self.save_record(folder)

    def save_record(self, folder: Path, written: Iterable[str] = ()) -> None:
        """Write `job.json`. It lists the files that the job wrote, to tell them from the user's."""
        files = sorted({*read_record_if_any(folder / RECORD).get("files", []), *written})
        record = {name: getattr(self, name) for name in _RECORDED}
        write_record(folder / RECORD, record | {"files": files})

    @classmethod
    def from_record(cls, record: dict[str, Any], folder: Path) -> Self:
        return cls(**{name: record[name] for name in _RECORDED if name in record}, folder=folder)

    def with_results(self, folder: Path, outcome_of: OutcomeOf) -> Self:
        """Read the outcome and the provenance, if the job got as far as saving them."""
        if not (folder / _METRICS).exists():
            return self
        provenance = folder / _PROVENANCE
        return replace(
            self,
            outcome=outcome_of(self.study).load(folder),
            provenance=read_record(provenance) if provenance.exists() else None,
        )

    def _move_in(self, source: Path, folder: Path) -> None:
        paths = (path for path in source.rglob("*") if path.is_file())
        names = [path.relative_to(source).as_posix() for path in paths]
        # A file that the job was given may lie where the job keeps its copy.
        same, *_ = filecmp.cmpfiles(source, folder, names, shallow=False)
        changed = sorted(set(names) - set(same), key=lambda name: name == _METRICS)
        own = read_record_if_any(folder / RECORD).get("files", [])
        refuse_to_replace(folder / name for name in changed if name not in own)
        replace(self, error=UNFINISHED).save_record(folder, names)
        for name in changed:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(folder / name)


def reserved_files(folder: Path, kind: type[Outcome]) -> list[Path]:
    """List the files in `folder` with a name that such a job may write. The record comes last."""
    patterns = (_METRICS, *kind.FILES, DETAILS, _PROVENANCE, RECORD)
    return [path for pattern in patterns for path in sorted(folder.glob(pattern))]


def job_files(folder: Path, outcome_of: OutcomeOf) -> list[Path]:
    """List the files that the job in `folder` wrote, if there is one. The record comes last."""
    if "launch" not in (record := read_record_if_any(folder / RECORD)):
        return []
    if "files" not in record:  # Releases up to 0.4.0 kept no list.
        return reserved_files(folder, outcome_of(Job.from_record(record, folder).study))
    names = [name for name in record["files"] if name not in (_PROVENANCE, RECORD)]
    paths = (folder / name for name in (*names, _PROVENANCE, RECORD))
    return [
        path
        for path in paths
        if path.exists(follow_symlinks=False)
        and path.parent.resolve().is_relative_to(folder.resolve())
    ]
