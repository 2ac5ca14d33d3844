"""What happens between Hydra's first reading of the command line and the first job."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar

from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from vidoubt.cli.arguments import Options
from vidoubt.errors import InputError

_SWEEPER = "vidoubt.cli.sweeper.Sweeper"


class Refused(BaseException):
    """Carries its cause past Hydra, which turns a callback's exceptions into warnings."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


class Launch(Callback):
    """Checks a sweep before its first job, and keeps its config for the summary."""

    config: ClassVar[DictConfig | None] = None
    planned: ClassVar[Options] = {}
    """What is to run of the experiment's own sweep."""
    _held: ClassVar[ExitStack]

    def __init__(self) -> None:
        self._environment: dict[str, str] = {}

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

    def on_job_start(self, config: DictConfig, **_: Any) -> None:
        """Give the job its share of the cores. Hydra calls this in the job's own process."""
        os.environ.update(self._environment)

    def _prepare(self, config: DictConfig) -> None:
        from vidoubt.cli.claiming import claim_folder
        from vidoubt.cli.launchers import check_launcher, job_environment
        from vidoubt.cli.preflight import Preflight
        from vidoubt.cli.sweeper import Sweeper
        from vidoubt.store.upkeep import in_use

        # Hydra hands the time on to every job, if it has been read by then.
        _ = config.launch
        claim_folder(config)
        check_launcher(config.hydra)
        sweep = Preflight(config)
        for root in {study.cache.root for study in sweep.studies}:
            self._held.enter_context(in_use(root))
        is_own = config.hydra.sweeper._target_ == _SWEEPER
        if is_own and sweep.intervals:
            raise InputError(
                f"{sweep.intervals[0].input_line} needs a sweeper that draws values, such as "
                "Optuna's. For a grid, list the values or give a range."
            )
        Launch.planned = planned = sweep.check_settings()
        sweep.check_data()
        if is_own:
            Plugins.instance().register(Sweeper)
        elif trimmed := [
            k for k in sweep.planned | planned if planned.get(k) != sweep.planned.get(k)
        ]:
            raise InputError(
                f"This launch needs other values of {', '.join(trimmed)} than the experiment's, "
                "and this sweeper would run those. Give the values on the command line."
            )
        count = math.prod(map(len, (planned | sweep.typed).values())) if is_own else None
        self._environment = job_environment(config.hydra, count)
