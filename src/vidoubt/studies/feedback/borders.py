"""The footage, less the frames at which one role borders on another."""

from collections.abc import Sequence
from typing import Any

from vidoubt.data.footage.records import CameraSet
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record
from vidoubt.studies.dataset import data_arguments


def compared(
    cache: StageCache, config: dict[str, Any], data: CameraSet, roles: Sequence[str]
) -> Artifact:
    """Only the `roles` that a job uses are decoded."""
    arguments = {
        "dataset": data_arguments(config),
        "roles": list(roles),
        "least_run": config["model"].get("frames", 1),
        "by_content": config["compare_frames"],
    }
    return cache.get("vidoubt.studies.comparing.compare_footage", arguments, files=data.files)


def dataset_apart(config: dict[str, Any], content: Artifact) -> dict[str, Any]:
    """What `open_data` takes, for a stage that learns."""
    dropped = read_record(content.path / "borders.json")["dropped"]
    return data_arguments(config) | {"dropped": dropped}
