"""Run a training in one process for each device.

Lightning would start the other ranks by repeating the command line, and with it a whole sweep.
These ranks repeat only the training, while the job's own process keeps its lock and its loggers.
"""

import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
from lightning_fabric.plugins.environments.lightning import find_free_network_port
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only
from torch.multiprocessing.spawn import start_processes

from vidoubt.cores import TRAINING_THREADS, spawn_context, training_threads
from vidoubt.errors import InputError

Fit = Callable[[Sequence[Logger]], None]
"""Trains with the loggers that it is given."""

_POLL_SECONDS = 0.2


def run_ranks(count: int, fit: Fit, loggers: Sequence[Logger]) -> None:
    """Call a copy of `fit` in each of `count` new processes. What rank 0 logs reaches `loggers`."""
    messages: SimpleQueue[Any] = spawn_context().SimpleQueue()
    environment = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_network_port()),
        "NODE_RANK": "0",
        TRAINING_THREADS: str(max(training_threads() // count, 1)),
    }
    with TemporaryDirectory() as scratch:
        # In a file: torch's own pickling would put one copy of the weights in shared memory.
        (work := Path(scratch) / "fit.pickle").write_bytes(cloudpickle.dumps(fit))
        arguments = (work, environment, messages)
        ranks = start_processes(_rank, arguments, count, join=False, start_method="spawn")
        try:
            is_done = False
            while not is_done:
                try:
                    is_done = ranks.join(_POLL_SECONDS)
                finally:
                    _deliver(messages, loggers)
        finally:
            for process in ranks.processes:
                process.kill()
                process.join()


class _Relay(Logger):
    """Sends the calls that rank 0 makes to the job's process."""

    def __init__(self, messages: SimpleQueue[Any]) -> None:
        super().__init__()
        self._send = rank_zero_only(messages.put)

    @property
    def name(self) -> str:
        return "relay"

    @property
    def version(self) -> int:
        return 0

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self._send(("log_metrics", {name: float(each) for name, each in metrics.items()}, step))

    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        self._send(("log_hyperparams", params))

    def save(self) -> None:
        self._send(("save",))

    def finalize(self, status: str) -> None:
        self._send(("finalize", status))


def _deliver(messages: SimpleQueue[Any], loggers: Sequence[Logger]) -> None:
    while not messages.empty():
        if isinstance(message := messages.get(), InputError):
            raise message
        method, *arguments = message
        for logger in loggers:
            getattr(logger, method)(*arguments)


def _rank(rank: int, work: Path, environment: dict[str, str], messages: SimpleQueue[Any]) -> None:
    # A rank must not outlive the lock. torch has arranged for SIGINT should the job die from now.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not (job := multiprocessing.parent_process()) or not job.is_alive():
        return
    os.environ.update(environment, LOCAL_RANK=str(rank))
    try:
        pickle.loads(work.read_bytes())([_Relay(messages)])
    except InputError as refusal:
        messages.put(refusal)
