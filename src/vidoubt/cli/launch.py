"""What happens between Hydra's first reading of the command line and the first job."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar

from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig

from vidoubt.cli.arguments import Options
from vidoubt.cores import shared_environment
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


def check_launcher(hydra: DictConfig) -> None:
    """Refuse launcher settings that cannot work."""
    if _kind(hydra) != "BasicLauncher" and hydra.mode != RunMode.MULTIRUN:
        raise InputError("Hydra uses a launcher only for a sweep, even of one job. Add -m.")
    for key in ("tasks_per_node", "nodes"):
        if is_queue(hydra) and hydra.launcher[key] != 1:
            raise InputError(
                f"hydra.launcher.{key} must stay 1, as a job starts its own DDP processes on one "
                "node. For N GPUs, give trainer.devices=N hydra.launcher.gpus_per_node=N."
            )


def is_queue(hydra: DictConfig) -> bool:
    return _kind(hydra) in ("LocalLauncher", "SlurmLauncher")


def jobs_at_once(hydra: DictConfig) -> int:
    from joblib import cpu_count, effective_n_jobs

    match _kind(hydra):
        case "JoblibLauncher":
            return effective_n_jobs(hydra.launcher.n_jobs)
        case "LocalLauncher":  # It would start them all.
            return max(cpu_count() // (hydra.launcher.cpus_per_task or 1), 1)
        case "SlurmLauncher":
            return hydra.launcher.array_parallelism
    return 1


def job_environment(hydra: DictConfig, job_count: int | None) -> dict[str, str]:
    """Return the variables that share this machine's cores among jobs. Slurm's have their own."""
    at_once = jobs_at_once(hydra)
    if at_once == 1 or _kind(hydra) == "SlurmLauncher":
        return {}
    shared = shared_environment(min(at_once, job_count or at_once))
    return {name: value for name, value in shared.items() if name not in hydra.job.env_set}


def _kind(hydra: DictConfig) -> str:
    return hydra.launcher._target_.rpartition(".")[2]
