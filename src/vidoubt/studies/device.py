"""Settle `auto` as the accelerator, precision or devices, so that cache keys hold the choice."""

import os
import platform
from pathlib import Path
from typing import Any, TypedDict

from vidoubt.store.cache import StageCache
from vidoubt.store.formats import read_record, write_record

_SYSTEM_FILES = (Path("/proc/sys/kernel/random/boot_id"), Path("/proc/driver/nvidia/version"))
_VARIABLES = ("_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


class Device(TypedDict):
    accelerator: str
    precision: str


def choose_device(cache: StageCache, accelerator: str, precision: str | int) -> Device:
    """Return what these settings mean on this machine. Cached, as asking imports torch."""
    probed = cache.run(probe_device, accelerator, precision, machine=_machine())
    found = read_record(probed / "device.json")
    # A GPU that could not start may have recovered.
    return _ask_torch(accelerator, precision) if found["is_idle"] else found["chosen"]


def count_ranks(cache: StageCache, accelerator: str, devices: int | str | list[int]) -> int:
    """Return the number of processes that `trainer.devices` means on this machine."""
    if isinstance(devices, int) and devices > 0:
        return devices
    probed = cache.run(probe_ranks, accelerator, devices, machine=_machine())
    return read_record(probed / "ranks.json")["count"]


def probe_ranks(
    folder: Path, accelerator: str, devices: int | str | list[int], *, machine: dict[str, Any]
) -> None:
    """Stage: ask Lightning. `machine` is there for the key."""
    from vidoubt.models.hardware import count_devices

    write_record(folder / "ranks.json", {"count": count_devices(accelerator, devices)})


def probe_device(
    folder: Path, accelerator: str, precision: str | int, *, machine: dict[str, Any]
) -> None:
    """Stage: ask torch what this machine has. `machine` is there for the key."""
    from vidoubt.models.hardware import leaves_gpu_idle

    found = {"chosen": _ask_torch(accelerator, precision), "is_idle": leaves_gpu_idle(accelerator)}
    write_record(folder / "device.json", found)


def _ask_torch(accelerator: str, precision: Any) -> Device:
    from vidoubt.models.hardware import pick_device, pick_precision

    device = pick_device(accelerator)
    return {"accelerator": device.type, "precision": pick_precision(precision, device)}


def _machine() -> dict[str, Any]:
    """What decides which devices a process sees. The stage's key has torch's version."""
    return {
        "host": platform.node(),
        "system": [path.read_text("utf-8") for path in _SYSTEM_FILES if path.exists()],
        "devices": sorted(path.name for path in Path("/dev").glob("nvidia[0-9]*")),
        "variables": {name: os.environ[name] for name in os.environ if name.endswith(_VARIABLES)},
    }
