"""Share a machine's cores among jobs, and start processes in a way that every system has."""

import multiprocessing
import os
from multiprocessing.context import SpawnContext

TRAINING_THREADS = "VIDOUBT_TRAINING_THREADS"

_POOL_SIZES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",  # The BLAS of macOS.
    "OPENCV_FOR_THREADS_NUM",
    "LOKY_MAX_CPU_COUNT",
)


def limit_spinning() -> None:
    """Shorten the busy-waiting of OpenMP's threads. Call it before torch is imported.

    Spinning threads starve those they wait for whenever another job wants the same cores.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def spawn_context() -> SpawnContext:
    """multiprocessing's `spawn` context, which every system has and which is safe with CUDA."""
    # In a joblib worker the default is "loky", which a spawned process would inherit but not know.
    if multiprocessing.get_start_method(allow_none=True) == "loky":
        multiprocessing.set_start_method("spawn", force=True)
    return multiprocessing.get_context("spawn")


def training_threads() -> int:
    """The number of threads for training: what the environment asks, or the physical cores.

    It is the same under every launcher, since the order of a gradient's sum depends on it.
    """
    from joblib import cpu_count

    asked = os.environ.get(TRAINING_THREADS) or os.environ.get("OMP_NUM_THREADS")
    # OpenMP allows a list, with a count for each level of nesting.
    return int(asked.split(",")[0]) if asked else cpu_count(only_physical_cores=True)


def shared_environment(jobs: int) -> dict[str, str]:
    """Environment variables that give each of `jobs` parallel jobs its share of the cores.

    Those that the user has set keep their values.
    """
    from joblib import cpu_count

    share = str(max(cpu_count() // jobs, 1))
    planned = dict.fromkeys(_POOL_SIZES, share) | {TRAINING_THREADS: str(training_threads())}
    return {name: os.environ.get(name, value) for name, value in planned.items()}
