"""Choose the device, the precision and the memory format that suit this machine."""

import ctypes
import logging
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch

from vidoubt.cores import training_threads
from vidoubt.errors import InputError

log = logging.getLogger(__name__)

DTYPES = {
    "64-true": torch.float64,
    "32-true": torch.float32,
    "bf16-mixed": torch.bfloat16,
    "bf16-true": torch.bfloat16,
    "16-mixed": torch.float16,
    "16-true": torch.float16,
    "transformer-engine": torch.bfloat16,
    "transformer-engine-float16": torch.float16,
}
"""Lightning's precisions, and the type in which each runs convolutions."""

_SHORT_PRECISIONS = {"64": "64-true", "32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}
_ACCELERATORS = ("auto", "cpu", "gpu", "cuda", "mps")
_MAX_LOADERS = 8


def pick_device(accelerator: str) -> torch.device:
    """The device for one of Lightning's accelerators: `auto`, `cpu`, `gpu`, `cuda` or `mps`.

    A GPU on which CUDA cannot start is an error even for `auto`: the job would otherwise spend a
    GPU's allocation training on the CPU.

    >>> pick_device("cpu")
    device(type='cpu')
    """
    if accelerator not in _ACCELERATORS:
        raise InputError(
            f"trainer.accelerator must be one of {', '.join(_ACCELERATORS)}, not {accelerator!r}."
        )
    if accelerator == "cpu":
        return torch.device("cpu")
    if leaves_gpu_idle(accelerator):
        if torch.version.cuda or accelerator != "auto":
            raise InputError(_idle_gpu_message())
        _warn_once(_idle_gpu_message())  # A build of torch for the CPU may be a choice.
    gpu = _usable_gpu()
    if accelerator == "auto" or (gpu and accelerator in ("gpu", gpu.type)):
        return gpu or torch.device("cpu")
    raise InputError(f"trainer.accelerator={accelerator}, but this machine has none to use.")


def leaves_gpu_idle(accelerator: str) -> bool:
    """Whether a GPU is wanted, and the machine has an NVIDIA one that torch cannot use."""
    if accelerator == "cpu" or _usable_gpu():
        return False
    # torch counts GPUs without starting CUDA, but only on Linux and in a build for CUDA.
    return torch.cuda.device_count() > 0 or _nvidia_driver() is not None


def _usable_gpu() -> torch.device | None:
    device = torch.accelerator.current_accelerator(check_available=True)
    return device if device and device.type in _ACCELERATORS else None


def _nvidia_driver() -> str | None:
    """The driver's version, if it has a GPU that the user has not hidden."""
    is_visible = re.match(r"\d|GPU-|MIG-", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
    if not is_visible or not (tool := shutil.which("nvidia-smi")):
        return None
    query = [tool, "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, encoding="utf-8", errors="replace")
    return next(iter(answer.stdout.split()), None) if answer.returncode == 0 else None


def _idle_gpu_message() -> str:
    driver = f"its NVIDIA driver ({_nvidia_driver() or 'version unknown'})"
    cause = (
        f"CUDA does not start. Most likely {driver} is too old for CUDA {torch.version.cuda}, "
        f"which torch {torch.__version__} was built for. Update the driver, or install"
        if torch.version.cuda
        else f"torch {torch.__version__} was built without CUDA. To use it with {driver}, install"
    )
    return (
        f"This machine has a GPU, but {cause} a build of torch for the CUDA version that "
        "nvidia-smi shows. To run on the CPU, set trainer.accelerator=cpu."
    )


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def count_devices(accelerator: str, devices: int | str | Sequence[int]) -> int:
    """How many processes Lightning's Trainer would run for this `accelerator` and `devices`.

    `devices` is `auto` or a count. For GPUs it may also be -1 for all, or their indices as a list
    or as text such as `"0,1"`. Devices that the machine lacks raise `InputError`.

    >>> count_devices("cpu", "auto"), count_devices("cpu", 2)
    (1, 2)
    """
    # Lightning takes seconds to import, and choosing a device does not need it.
    from pytorch_lightning.accelerators import AcceleratorRegistry
    from pytorch_lightning.utilities.exceptions import MisconfigurationException

    kind = pick_device(accelerator).type
    backend = AcceleratorRegistry.get(kind)
    if devices == "auto":
        return backend.auto_device_count()
    try:
        parsed = backend.parse_devices(devices)
    except (MisconfigurationException, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"trainer.devices={devices} cannot be used on {kind}: {reason}") from error
    if not parsed:
        raise InputError(f"trainer.devices={devices} names no device.")
    return parsed if isinstance(parsed, int) else len(parsed)


def pick_precision(asked: str | int | None, device: torch.device) -> Any:
    """Lightning's full name for a precision, which is a key of `DTYPES`.

    `auto` is `bf16-mixed` where the hardware has bfloat16 instructions, and else `32-true`.

    >>> pick_precision(16, torch.device("cuda"))
    '16-mixed'
    """
    if asked == "auto":
        return "bf16-mixed" if _has_bfloat16(device) else "32-true"
    name = "32-true" if asked is None else _SHORT_PRECISIONS.get(str(asked), str(asked))
    if name not in DTYPES:
        choices = ", ".join(["auto", *DTYPES, *_SHORT_PRECISIONS])
        raise InputError(f"trainer.precision must be one of {choices}, not {asked!r}.")
    if DTYPES[name] == torch.float64 and device.type == "mps":
        raise InputError(
            f"trainer.precision={asked} needs float64, which mps lacks. "
            "Set trainer.precision=32-true or trainer.accelerator=cpu."
        )
    return name


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def pick_memory_format(device: torch.device) -> torch.memory_format:
    """The layout for weights and feature maps: channels-last is faster, but not safe on MPS.

    >>> pick_memory_format(torch.device("mps"))
    torch.contiguous_format
    """
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def pick_loaders(asked: int | None, device: torch.device) -> int:
    """The number of data loader workers. On a CPU they would only take cores from training."""
    if asked is not None:
        return asked
    return 0 if device.type == "cpu" else min(training_threads() - 1, _MAX_LOADERS)


def return_freed_memory() -> None:
    """Hand freed memory back to the system, where the allocator is glibc's.

    It does not reuse the holes that torch's aligned tensors leave, which are megabytes a frame.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
