"""Reading HDF5 files, in this process and in those that it starts."""

from pathlib import Path
from typing import Any

import h5py
from numpy.typing import NDArray


def open_hdf5(path: Path | str) -> h5py.File:
    """A finished file needs no lock, and some network file systems have none."""
    return h5py.File(path, locking=False)


class StoredArray:
    """An array in an open file. Unlike h5py's it can be pickled: the copy opens the file again."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset

    def __getitem__(self, index: int) -> NDArray:
        return self._dataset[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._dataset.file.filename, self._dataset.name)


def _reopen(path: str, name: str) -> StoredArray:
    return StoredArray(open_hdf5(path)[name])
