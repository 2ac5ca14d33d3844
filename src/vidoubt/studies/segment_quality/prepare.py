"""The stage that prepares the labels. It stands alone, so that no other code is in its key."""

from pathlib import Path

from vidoubt.data.archive import write_archive
from vidoubt.studies.dataset import DataSource


def prepare_labels(folder: Path, *, data: DataSource) -> None:
    """Stage: read, check, map, resize and smooth every label frame, once."""
    write_archive(folder / "labels.h5", data.open())
