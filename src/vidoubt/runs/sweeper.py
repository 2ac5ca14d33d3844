"""Hydra's basic sweeper, which here also notes its plan and feeds a queue sensibly."""

import logging
import pkgutil
import sys
from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any

from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, configure_log
from hydra.plugins import sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from vidoubt.report.folders import write_plan
from vidoubt.runs.arguments import by_key
from vidoubt.runs.composing import SweepLoader
from vidoubt.runs.config import launch_folder
from vidoubt.runs.launchers import is_queue, jobs_at_once

log = logging.getLogger(__name__)

Batch = Sequence[Sequence[str]]

_BASIC = "hydra._internal.core_plugins.basic_sweeper.BasicSweeper"
_ALIAS = "hydra_plugins.vidoubt"
_TRAINING_KEYS = {"data", "limit", "backbone", "aggregator", "stream", "model", "trainer", "seed"}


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
        if not is_queue(hydra):
            return self._launch(batch, initial_job_idx)
        configure_log(hydra.hydra_logging, hydra.verbose)
        return feed_queue(self._launch, batch, initial_job_idx, jobs_at_once(hydra))


def feed_queue(
    launch: Callable[[Batch, int], Sequence[JobReturn]], batch: Batch, start: int, at_once: int
) -> list[JobReturn]:
    """Submit first one job for each network, so that no node is held just to wait for it.

    Each job is submitted alone. In one array, the first to be lost would end the wait for the rest.
    """

    def run(index: int) -> Sequence[JobReturn]:
        try:
            return launch([batch[index]], start + index)
        except Exception as error:
            log.error("Job #%d was lost: %s", start + index, error)
            return []

    networks = [
        [item for item in by_key(job).items() if item[0].partition(".")[0] in _TRAINING_KEYS]
        for job in batch
    ]
    first = [at for at, network in enumerate(networks) if networks.index(network) == at]
    rest = [at for at in range(len(batch)) if at not in first]
    with ThreadPool(min(at_once, len(batch))) as threads:
        returned = [*threads.map(run, first, chunksize=1), *threads.map(run, rest, chunksize=1)]
    return [result for results in returned for result in results]
