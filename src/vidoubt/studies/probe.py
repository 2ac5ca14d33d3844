"""Stage: ask torch what this machine has. Being cached, it spares a finished job torch."""

from pathlib import Path
from typing import Any

from vidoubt.models.hardware import pick_device, pick_precision
from vidoubt.store.formats import write_record


def probe_device(
    folder: Path, *, accelerator: str, precision: str, machine: dict[str, Any]
) -> None:
    """`machine` is there for the key."""
    device = pick_device(accelerator)
    chosen = {"accelerator": device.type, "precision": pick_precision(precision, device)}
    write_record(folder / "device.json", chosen)
