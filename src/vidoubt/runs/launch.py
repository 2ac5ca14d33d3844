"""What happens between Hydra's first reading of the command line and the first job."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig


class Refused(BaseException):
    """Carries its cause past Hydra, which turns a callback's exceptions into warnings."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


class Launch(Callback):
    """Checks a sweep before its first job, and keeps its config for the summary."""

    config: ClassVar[DictConfig | None] = None
    _held: ClassVar[ExitStack]

    @classmethod
    @contextmanager
    def session(cls) -> Iterator[None]:
        cls.config = None
        with ExitStack() as cls._held:
            yield

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        try:
            self._prepare(config)
        except Exception as error:
            raise Refused(error) from None
        Launch.config = config

    on_multirun_start = on_run_start

    def _prepare(self, config: DictConfig) -> None:
        from vidoubt.runs import launchers, preflight, sweeper
        from vidoubt.store.upkeep import in_use

        launchers.check_launcher(config.hydra)
        jobs = preflight.sample_jobs(config)
        for cache_dir in {job["cache_dir"] for job in jobs if type(job["cache_dir"]) is str}:
            self._held.enter_context(in_use(Path(cache_dir).expanduser()))
        count = preflight.check_launch(config, jobs)
        # Resolved now, the launch's time is handed on to every job.
        config.launch = config.launch
        if config.hydra.mode == RunMode.MULTIRUN:
            launchers.share_cores(config.hydra, count)
            sweeper.install(config.hydra)
