"""The protocol of a study: all that the command line and the report know of one."""

import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from vidoubt import studies
from vidoubt.report.job import Job, Outcome
from vidoubt.store.cache import StageCache
from vidoubt.studies.config import Idle, StudyConfig
from vidoubt.studies.logger import JobLogger

if TYPE_CHECKING:
    from vidoubt.report.page import Content
    from vidoubt.studies.dataset import DataSource

Direction = Literal["minimize", "maximize"]


class Study[Config: StudyConfig](ABC):
    """One kind of job: a short chain of cached stages, from a config to an outcome.

    Only `run` must be written. A launch calls the checks for every value of its sweep before the
    first job starts, and each job calls them again. Constructing a study should cost nothing.

    Example:
        >>> class Coin(Study):
        ...     objectives = {"val_heads": "maximize"}
        ...
        ...     def run(self, logger):
        ...         return Outcome(metrics={"val_heads": self.config.seed % 2})
    """

    name: ClassVar[str] = "own"
    """Stored with each job. For a study of vidoubt's, it is the name of its package."""
    schema: ClassVar[type[StudyConfig] | None] = None
    """The dataclass that `config` is. With None, `config` is a `DictConfig`, and takes any key."""
    outcome: ClassVar[type[Outcome]] = Outcome
    """What `run` returns, and what reads a job's folder back."""
    objectives: ClassVar[Mapping[str, Direction]] = {}
    """The scores that a search may optimise, by name or by a pattern such as `val_ap_*`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.cache = StageCache(Path(config.cache_dir))

    @abstractmethod
    def run(self, logger: JobLogger) -> Outcome:
        """Do the job. Stages that run through `self.cache` are shared with other jobs."""

    def check_settings(self) -> None:  # noqa: B027
        """Raise `InputError` for settings that no data suits. `vidoubt check` calls it too."""

    def check_data(self) -> None:  # noqa: B027
        """Raise `InputError` if the data does not suit the settings, going by its list of files."""

    def prepare(self) -> None:  # noqa: B027
        """Open every frame, so that a bad file shows before any training. Cache that work."""

    def idle_keys(self) -> list[Idle]:
        """The keys that change nothing in this job, so that no sweep compares a run with itself."""
        return []

    @classmethod
    def sweep_settings(cls, jobs: Sequence[Self]) -> dict[str, str]:
        """Values for all these jobs, without which they could not be compared. Typed ones win."""
        return {}

    @property
    def data(self) -> DataSource | None:
        """What `vidoubt check` reads, and what a job's provenance fingerprints."""
        return None

    @property
    def device(self) -> Mapping[str, object] | None:
        """The accelerator and precision that this job's networks run with."""
        return None

    @classmethod
    def report(cls, name: str, jobs: Sequence[Job]) -> Content:
        """The tables and figures of a sweep. By default, a table of each job's scores."""
        from vidoubt.report.page import plain_content

        return plain_content(name, jobs)

    def media(self, outcome: Any) -> dict[str, Any]:
        """What a job shows in wandb besides its scores, as wandb's own objects."""
        return {}


def own_studies() -> list[str]:
    """The names of vidoubt's studies."""
    return [each.name for each in pkgutil.iter_modules(studies.__path__) if each.ispkg]


def stored_study(name: str) -> type[Study[Any]]:
    """The study that a job's folder names. A stored file never chooses code outside vidoubt."""
    if name not in own_studies():
        return Study
    module = import_module(f"{studies.__name__}.{name}.study")
    kinds = (kind for _, kind in inspect.getmembers(module, inspect.isclass))
    return next(kind for kind in kinds if issubclass(kind, Study) and kind.name == name)
