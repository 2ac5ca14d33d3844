"""Label videos stored as one PNG a frame."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidoubt.arrays import Labels, Size
from vidoubt.data.classes import IdTable
from vidoubt.data.files import FrameFiles
from vidoubt.data.labels import check_size, resize, smooth
from vidoubt.data.records import Video
from vidoubt.errors import InputError


def read_ids(path: Path) -> NDArray[np.integer]:
    """The stored numbers: an indexed PNG gives its indices, never its colours."""
    try:
        with Image.open(path) as image:
            ids = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image: {error}") from error
    if ids.ndim == 2:
        return ids
    if (ids != ids[..., :1]).any():
        raise InputError(f"{path} holds colours. Save class ids as a grey or indexed PNG.")
    return ids[..., 0]


@dataclass(frozen=True, kw_only=True)
class PngReader:
    """Maps ids to classes, then resizes, then smooths."""

    table: IdTable
    size: Size | None
    smoothing: int

    def video(self, name: str, frames: FrameFiles, *, is_stills: bool = False) -> Video[Labels]:
        first = next(iter(frames.values()))
        first_size = cache(lambda: read_ids(first).shape)

        def read(number: int) -> Labels:
            ids = read_ids(frames[number])
            if not is_stills:
                check_size(ids.shape, frames[number], first_size(), first)
            labels = self.table.apply(ids, frames[number])
            return smooth(resize(labels, self.size) if self.size else labels, self.smoothing)

        return Video(name, list(frames), read, is_stills)
