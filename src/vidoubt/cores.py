"""How a machine's cores are shared out."""

import multiprocessing
import os
from multiprocessing.context import SpawnContext

TRAINING_THREADS = "VIDOUBT_TRAINING_THREADS"

_POOL_SIZES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "LOKY_MAX_CPU_COUNT",
)


def limit_spinning() -> None:
    """Before torch is imported. Its threads spin as they wait, which starves those they wait for
    whenever another sweep or job wants the same cores."""
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def spawn_context() -> SpawnContext:
    """Starts processes afresh: the one way that every system has, and that is safe with CUDA."""
    # In a joblib worker the default is "loky", which a spawned process would inherit but not know.
    if multiprocessing.get_start_method(allow_none=True) == "loky":
        multiprocessing.set_start_method("spawn", force=True)
    return multiprocessing.get_context("spawn")


def training_threads() -> int:
    """The same under every launcher, since the order of a gradient's sum depends on it."""
    from joblib import cpu_count

    asked = os.environ.get(TRAINING_THREADS) or os.environ.get("OMP_NUM_THREADS")
    return int(asked) if asked else cpu_count(only_physical_cores=True)


def shared_environment(jobs: int) -> dict[str, str]:
    """For each of so many jobs that run side by side. What the user has set stands."""
    from joblib import cpu_count

    share = str(max(cpu_count() // jobs, 1))
    planned = dict.fromkeys(_POOL_SIZES, share) | {TRAINING_THREADS: str(training_threads())}
    return {name: os.environ.get(name, value) for name, value in planned.items()}
