"""Settle `accelerator=auto` and `precision=auto`, so that cache keys hold what was chosen."""

import os
import platform
from pathlib import Path
from typing import Any

from vidoubt.store.cache import StageCache
from vidoubt.store.formats import read_record

_KEYS = ("accelerator", "precision")
_SYSTEM_FILES = (Path("/proc/sys/kernel/random/boot_id"), Path("/proc/driver/nvidia/version"))
_VARIABLES = ("_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


def choose_device(config: dict[str, Any]) -> dict[str, str]:
    """The accelerator and precision on this machine. Remembered, as asking takes torch."""
    asked = {key: config["trainer"][key] for key in _KEYS}
    if "auto" not in asked.values():
        return asked
    cache = StageCache(Path(config["cache_dir"]))
    probed = cache.get(f"{__package__}.probe.probe_device", asked | {"machine": _machine()})
    found = read_record(probed.path / "device.json")
    if found["is_idle"]:  # A GPU that could not start may have recovered.
        from vidoubt.studies.probe import ask_torch

        return ask_torch(**asked)
    return found["chosen"]


def _machine() -> dict[str, Any]:
    """What decides which devices a process sees. The stage's key has torch's version."""
    return {
        "host": platform.node(),
        "system": [path.read_text() for path in _SYSTEM_FILES if path.exists()],
        "devices": sorted(path.name for path in Path("/dev").glob("nvidia[0-9]*")),
        "variables": {name: os.environ[name] for name in os.environ if name.endswith(_VARIABLES)},
    }
