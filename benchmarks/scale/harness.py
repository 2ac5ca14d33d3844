"""What a case is, and how it is measured.

A case takes a size and makes its inputs, in an empty working directory. It returns the work to be
timed: a function to call, or the words of a `vidoubt` command.
"""

import ctypes
import gc
import re
import resource
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

Prepare = Callable[[int], Any]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Case(NamedTuple):
    feature: str
    interface: str
    size: int
    unit: str
    prepare: Prepare

    @property
    def labels(self) -> list[str]:
        return [self.feature, self.interface, f"{self.size:,} {self.unit}"]

    def is_about(self, word: str) -> bool:
        return word.lower() in " ".join(self.labels).lower()

    def measure(self, size: int) -> Cost:
        with TemporaryDirectory() as folder, chdir(folder):
            if self.interface == "API":
                return _in_new_process(_call, self.prepare, size, self.size // 2)
            words = _in_new_process(self.prepare, size)
            # Linux starts a command's peak at its parent's, so that must be a small process.
            return _in_new_process(_run, words)


CASES: list[Case] = []


def case(
    feature: str, size: int, unit: str, interface: str = "API"
) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        CASES.append(Case(feature, interface, size, unit, prepare))
        return prepare

    return register


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _call(prepare: Prepare, size: int, warm_up_size: int) -> Cost:
    with TemporaryDirectory() as folder, chdir(folder):
        prepare(warm_up_size)()
    work = prepare(size)
    before = _restart_peak()
    start = perf_counter()
    work()
    return Cost(perf_counter() - start, _peak() - before)


def _run(words: str) -> Cost:
    start = perf_counter()
    ended = subprocess.run([sys.executable, "-m", "vidoubt", *words.split()], capture_output=True)
    if ended.returncode:
        raise RuntimeError(f"vidoubt {words} failed:\n{ended.stderr.decode()}")
    kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return Cost(perf_counter() - start, kilobytes / 1024)


def _restart_peak() -> float:
    """Freed memory goes back first, or the work would reuse it unseen."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _peak()


def _peak() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024
