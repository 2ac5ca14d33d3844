"""Stage: read, check, map, resize and smooth every label, once."""

from pathlib import Path
from typing import Any

from vidoubt.data.archive import write_archive
from vidoubt.studies.dataset import open_data


def prepare_labels(folder: Path, *, dataset: dict[str, Any]) -> None:
    write_archive(folder / "labels.h5", open_data(**dataset))
