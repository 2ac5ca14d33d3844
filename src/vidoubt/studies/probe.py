"""Stage: ask torch what this machine has. Being cached, it spares a finished job torch."""

from pathlib import Path
from typing import Any

from vidoubt.models.hardware import leaves_gpu_idle, pick_device, pick_precision
from vidoubt.store.formats import write_record


def probe_device(
    folder: Path, *, accelerator: str, precision: str, machine: dict[str, Any]
) -> None:
    """`machine` is there for the key."""
    found = {"chosen": ask_torch(accelerator, precision), "is_idle": leaves_gpu_idle(accelerator)}
    write_record(folder / "device.json", found)


def ask_torch(accelerator: str, precision: str) -> dict[str, str]:
    device = pick_device(accelerator)
    return {"accelerator": device.type, "precision": pick_precision(precision, device)}
