"""Run a training stage in a process for each device.

Lightning would start the other ranks by repeating the command line, and with it a whole sweep.
These ranks repeat only the stage, while the job's own process holds its lock and logs its epochs.
"""

import multiprocessing
import os
import pkgutil
import signal
from collections.abc import Callable
from functools import wraps
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any

from lightning_fabric.plugins.environments.lightning import find_free_network_port
from torch.multiprocessing.spawn import start_processes

from vidoubt.cores import TRAINING_THREADS, spawn_context, training_threads
from vidoubt.errors import InputError
from vidoubt.models.hardware import check_devices
from vidoubt.store.cache import unkeyed
from vidoubt.training.callbacks import Epoch

Stage = Callable[..., None]

_POLL_SECONDS = 0.2


def on_each_device(stage: Stage) -> Stage:
    @unkeyed("on_epoch")
    @wraps(stage)
    def run(folder: Path, *, on_epoch: Callable[[Epoch], None], **arguments: Any) -> None:
        trainer = arguments["trainer"]
        if (devices := trainer["devices"]) == 1:
            return stage(folder, on_epoch=on_epoch, **arguments)
        check_devices(trainer["accelerator"], devices)
        name = f"{stage.__module__}:{stage.__name__}.__wrapped__"
        return _run_ranks(devices, name, {"folder": folder, **arguments}, on_epoch)

    return run


def _run_ranks(
    count: int, stage: str, arguments: dict[str, Any], on_epoch: Callable[[Epoch], None]
) -> None:
    messages: SimpleQueue[Epoch | InputError] = spawn_context().SimpleQueue()
    environment = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_network_port()),
        "NODE_RANK": "0",
        TRAINING_THREADS: str(max(training_threads() // count, 1)),
    }
    ranks = start_processes(
        _rank, (stage, arguments, environment, messages), count, join=False, start_method="spawn"
    )
    try:
        is_done = False
        while not is_done:
            try:
                is_done = ranks.join(_POLL_SECONDS)
            finally:
                _hand_on(messages, on_epoch)
    finally:
        for process in ranks.processes:
            process.kill()
            process.join()


def _hand_on(messages: SimpleQueue, on_epoch: Callable[[Epoch], None]) -> None:
    while not messages.empty():
        if isinstance(message := messages.get(), InputError):
            raise message
        on_epoch(message)


def _rank(
    rank: int,
    stage: str,
    arguments: dict[str, Any],
    environment: dict[str, str],
    messages: SimpleQueue,
) -> None:
    # A rank must not outlive the lock. torch has arranged for SIGINT should the job die from now.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if not (job := multiprocessing.parent_process()) or not job.is_alive():
        return
    os.environ.update(environment, LOCAL_RANK=str(rank))
    try:
        pkgutil.resolve_name(stage)(**arguments, on_epoch=messages.put)
    except InputError as refusal:
        messages.put(refusal)
