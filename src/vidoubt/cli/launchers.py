"""What differs between running jobs in turn, side by side, and through a queue."""

from hydra.types import RunMode
from joblib import cpu_count, effective_n_jobs
from omegaconf import DictConfig

from vidoubt.cores import shared_environment
from vidoubt.errors import InputError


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
