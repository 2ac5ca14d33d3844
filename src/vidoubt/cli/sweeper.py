"""A sweeper plugin: the grid of Hydra's basic sweeper, which outlives a lost job."""

import logging
from collections.abc import Callable, Sequence
from itertools import batched, groupby, product
from multiprocessing.pool import ThreadPool

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, configure_log
from hydra.plugins import sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.arguments import by_key, sweep_options
from vidoubt.cli.config import launch_folder
from vidoubt.cli.launch import Launch, is_queue, jobs_at_once
from vidoubt.keys import is_within
from vidoubt.report.folders import ended_jobs, write_plan

log = logging.getLogger(__name__)

Batch = Sequence[Sequence[str]]
Launcher = Callable[[Batch, int], Sequence[JobReturn]]
"""Takes jobs' overrides, and the number of the first."""

_TRAINING_KEYS = (
    "data",
    "limit",
    "backbone",
    "aggregator",
    "stream",
    "model",
    "trainer",
    "seed",
    "callbacks",
    "optimizer",
    "scheduler",
    "init_from",
    "flow_init_from",
    "placement",
)


def feed_queue(launch: Launcher, batch: Batch, start: int, at_once: int) -> list[JobReturn]:
    """Submit first one job for each network, so that no node is held just to wait for it.

    Each job is submitted alone. In one array, the first to be lost would end the wait for the rest.
    """

    def run(index: int) -> Sequence[JobReturn]:
        return _alone(launch, batch[index], start + index)

    networks = [
        [item for item in by_key(job).items() if is_within(item[0], _TRAINING_KEYS)]
        for job in batch
    ]
    first = [at for at, network in enumerate(networks) if networks.index(network) == at]
    rest = [at for at in range(len(batch)) if at not in first]
    with ThreadPool(min(at_once, len(batch))) as threads:
        returned = [*threads.map(run, first, chunksize=1), *threads.map(run, rest, chunksize=1)]
    return [result for results in returned for result in results]


def persist(
    launch: Launcher,
    batch: Batch,
    start: int,
    at_once: int,
    ended: Callable[[], list[dict[str, str]]],
) -> list[JobReturn]:
    """If the launcher breaks off, as joblib does when a worker is killed, go on with the rest.

    The jobs that were running get a second try, alone: they may have been short of memory.
    """
    try:
        return list(launch(batch, start))
    except Exception as error:
        log.error("The launcher broke off: %s", error)
    done = ended()
    pending = [at for at, job in enumerate(batch) if by_key(job) not in done]
    results = [each for at in pending[:at_once] for each in _alone(launch, batch[at], start + at)]
    # A launcher numbers its jobs in a row.
    for _, row in groupby(enumerate(pending[at_once:]), lambda pair: pair[1] - pair[0]):
        places = [at for _, at in row]
        results += persist(launch, [batch[at] for at in places], start + places[0], at_once, ended)
    return results


def _alone(launch: Launcher, job: Sequence[str], number: int) -> Sequence[JobReturn]:
    """Launch one job, and log its loss instead of raising."""
    try:
        return launch([job], number)
    except Exception as error:
        log.error("Job #%d was lost: %s", number, error)
        return []


class Sweeper(sweeper.Sweeper):
    """Runs a grid of jobs. It stores their list first, so that a report can name those lost."""

    def __init__(self, max_batch_size: int | None, params: DictConfig | None) -> None:
        """`Launch` has read the `params`, and keeps those of their values that are to run."""
        self._batch_size = max_batch_size

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        self._config, self._context = config, hydra_context
        self._folder = launch_folder(config.hydra)
        self._launcher = Plugins.instance().instantiate_launcher(
            hydra_context=hydra_context, task_function=task_function, config=config
        )

    def sweep(self, arguments: list[str]) -> list[Sequence[JobReturn]]:
        typed = OverridesParser.create(self._context.config_loader).parse_overrides(arguments)
        jobs = list(product(*(Launch.planned | sweep_options(typed)).values()))
        self._folder.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(self._config, self._folder / "multirun.yaml")
        write_plan(self._folder, self._config.launch, list(map(by_key, jobs)))

        size = self._batch_size or len(jobs)
        returns: list[Sequence[JobReturn]] = []
        for index, batch in enumerate(batched(jobs, size, strict=False)):
            returns.append(self._launch(batch, index * size))
            for result in returns[-1]:
                _ = result.return_value  # Raises what the job raised.
        return returns

    def _launch(self, batch: Batch, start: int) -> list[JobReturn]:
        hydra, launch = self._config.hydra, self._launcher.launch
        configure_log(hydra.hydra_logging, hydra.verbose, self._context.execution_whitelist)
        if is_queue(hydra):
            return feed_queue(launch, batch, start, jobs_at_once(hydra))
        return persist(launch, batch, start, jobs_at_once(hydra), self._ended)

    def _ended(self) -> list[dict[str, str]]:
        return ended_jobs(self._folder, self._config.launch)
