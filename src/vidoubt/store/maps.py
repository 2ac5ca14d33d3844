"""Named pixel maps for each frame, compressed in one HDF5 file."""

from pathlib import Path
from typing import Self

import h5py
import numpy as np

# LZF is no faster here, and does not promise the same bytes twice, which later stages' keys need.
_GZIP_LEVEL = 1


class _MapFile:
    _MODE: str

    def __init__(self, path: Path) -> None:
        self._file = h5py.File(path, self._MODE, locking=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()


class MapWriter(_MapFile):
    _MODE = "w"

    def write(self, time: int, **maps: np.ndarray) -> None:
        for name, pixels in maps.items():
            self._file.create_dataset(
                f"{name}/{time}", data=pixels, chunks=pixels.shape, compression=_GZIP_LEVEL
            )


class MapReader(_MapFile):
    _MODE = "r"

    def read(self, time: int, name: str) -> np.ndarray:
        return self._file[f"{name}/{time}"][()]
