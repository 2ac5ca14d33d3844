"""Hydra's basic sweeper, which here also notes its plan and outlives a lost job."""

import pkgutil
import sys
from collections.abc import Sequence
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, configure_log
from hydra.plugins import sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from vidoubt.report.folders import ended_jobs, write_plan
from vidoubt.runs.arguments import by_key
from vidoubt.runs.composing import SweepLoader
from vidoubt.runs.config import launch_folder
from vidoubt.runs.feeding import Batch, feed_queue, persist
from vidoubt.runs.launchers import is_queue, jobs_at_once

_BASIC = "hydra._internal.core_plugins.basic_sweeper.BasicSweeper"
_ALIAS = "hydra_plugins.vidoubt"


def install(hydra: DictConfig) -> None:
    """Unless the user has chosen another sweeper."""
    if hydra.sweeper._target_ == _BASIC:
        # Hydra runs only plugins in its namespace. Installed there, every other app would load it.
        Sweeper.__module__ = _ALIAS
        sys.modules[_ALIAS] = sys.modules[__name__]
        Plugins.instance().register(Sweeper)
        hydra.sweeper._target_ = f"{_ALIAS}.Sweeper"


class Sweeper(sweeper.Sweeper):
    """Stands between the basic sweeper and its launcher."""

    def __init__(self, **settings: Any) -> None:
        # Hydra reloads its plugins' modules, which breaks a subclass or an earlier import.
        self._basic = pkgutil.resolve_name(_BASIC)(**settings)

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        loader = SweepLoader(hydra_context.config_loader.get_search_path())
        context = HydraContext(config_loader=loader, callbacks=hydra_context.callbacks)
        self._basic.setup(hydra_context=context, task_function=task_function, config=config)
        self._config, self._launch = config, self._basic.launcher.launch
        self._basic.launcher = self

    def sweep(self, arguments: list[str]) -> Any:
        return self._basic.sweep(arguments)

    def launch(self, batch: Batch, initial_job_idx: int) -> Sequence[JobReturn]:
        hydra = self._config.hydra
        if initial_job_idx == 0:
            jobs = [by_key(job) for each in self._basic.overrides for job in each]
            write_plan(launch_folder(hydra), self._config.launch, jobs)
        if is_queue(hydra):
            configure_log(hydra.hydra_logging, hydra.verbose)
            return feed_queue(self._launch, batch, initial_job_idx, jobs_at_once(hydra))
        return persist(self._launch, batch, initial_job_idx, jobs_at_once(hydra), self._ended)

    def _ended(self) -> list[dict[str, str]]:
        return ended_jobs(launch_folder(self._config.hydra), self._config.launch)
