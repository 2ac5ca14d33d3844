"""Stage: read, check, map, resize and smooth every label, once."""

from pathlib import Path

from vidoubt.data.archive import write_archive
from vidoubt.studies.dataset import DataSource


def prepare_labels(folder: Path, *, data: DataSource) -> None:
    write_archive(folder / "labels.h5", data.open())
