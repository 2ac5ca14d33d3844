"""A sweeper plugin: the grid of Hydra's basic sweeper, which outlives a lost job."""

from collections.abc import Sequence
from itertools import batched, product

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, configure_log
from hydra.plugins import sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from vidoubt.report.folders import ended_jobs, write_plan
from vidoubt.runs.arguments import by_key, sweep_options
from vidoubt.runs.config import launch_folder
from vidoubt.runs.feeding import Batch, feed_queue, persist
from vidoubt.runs.launch import Launch
from vidoubt.runs.launchers import is_queue, jobs_at_once


class Sweeper(sweeper.Sweeper):
    """Writes down its jobs before it starts them, so that a report can tell of those lost."""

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
