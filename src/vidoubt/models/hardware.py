"""What depends on the machine: the device, the precision and the allocator."""

import ctypes
import logging
import platform
from functools import cache
from typing import Any

import torch

from vidoubt.cores import training_threads
from vidoubt.errors import InputError

log = logging.getLogger(__name__)

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}

_MOST_LOADERS = 8


def pick_device(accelerator: str) -> torch.device:
    best = _best_device()
    if leaves_gpu_idle(accelerator):
        _warn_of_idle_gpu()
    if accelerator not in ("auto", "cpu", best.type):
        raise InputError(f"trainer.accelerator={accelerator}, but this machine has none to use.")
    return best if accelerator == "auto" else torch.device(accelerator)


def leaves_gpu_idle(accelerator: str) -> bool:
    """The driver's own tools count a GPU even where CUDA cannot start."""
    return accelerator != "cpu" and _best_device().type == "cpu" and torch.cuda.device_count() > 0


def _best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def _warn_of_idle_gpu() -> None:
    log.warning(
        "This machine has a GPU, but torch can use only its CPU. Most likely the driver is too old "
        "for CUDA %s: update it, or install a build of torch for the CUDA that nvidia-smi names.",
        torch.version.cuda,
    )


def check_devices(accelerator: str, count: int) -> None:
    kind = pick_device(accelerator).type
    if kind != "cpu" and count > (present := torch.accelerator.device_count()):
        raise InputError(f"trainer.devices={count}, but this machine has {present} {kind} devices.")


def pick_loaders(asked: int | None, device: torch.device) -> int:
    """Processes that make training samples. They would only take cores from a CPU's training."""
    if asked is not None:
        return asked
    return 0 if device.type == "cpu" else min(training_threads() - 1, _MOST_LOADERS)


def pick_precision(asked: str, device: torch.device) -> Any:
    """bfloat16 is faster only where the hardware has instructions for it."""
    if asked != "auto":
        return asked
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"


def return_freed_memory() -> None:
    """glibc does not reuse the holes left by torch's aligned tensors: megabytes a frame."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
