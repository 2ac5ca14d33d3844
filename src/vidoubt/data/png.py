"""Label videos stored as one PNG a frame."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Labels, Size
from vidoubt.data.classes import IdTable
from vidoubt.data.files import FrameFiles, StillFiles
from vidoubt.data.images import image_size, is_deep_colour, is_grey, open_image, read_deep_colour
from vidoubt.data.labels import check_size, resize, smooth
from vidoubt.data.limits import check_side
from vidoubt.data.records import Video
from vidoubt.data.stills import OVERSAMPLING
from vidoubt.errors import InputError


def read_ids(path: Path) -> NDArray[np.integer]:
    """The stored numbers: an indexed PNG gives its indices, never its colours."""
    with open_image(path) as image:
        ids: NDArray[np.integer]
        if is_deep_colour(image):
            ids = read_deep_colour(path)
        else:
            ids = np.asarray(image.convert("RGB") if len(image.getbands()) > 1 else image)
    if ids.ndim == 2:
        return ids
    if not is_grey(ids):
        raise InputError(f"{path} holds colours. Save class ids as a grey or indexed PNG.")
    return ids[..., 0]


@dataclass(frozen=True, kw_only=True)
class PngReader:
    """Maps ids to classes, then resizes, then smooths."""

    table: IdTable
    size: Size | None
    smoothing: int

    def __post_init__(self) -> None:
        if self.size:
            check_side(self.size, "data.size")

    def video(self, name: str, frames: FrameFiles) -> Video[Labels]:
        """Stills come `OVERSAMPLING` times finer, and may differ in size if they are resized."""
        is_stills = isinstance(frames, StillFiles)
        scale = OVERSAMPLING if is_stills else 1
        first = next(iter(frames.values()))
        first_size = cache(lambda: image_size(first))

        def read(number: int) -> Labels:
            size = image_size(frames[number])
            if not self.size:
                check_side(size, frames[number], "Scale them down with data.size.")
            if not (is_stills and self.size):
                check_size(size, frames[number], first_size(), first)
            labels = self.table.apply(read_ids(frames[number]), frames[number])
            rows, columns = self.size or size
            resized = resize(labels, (rows * scale, columns * scale))
            return smooth(resized, (self.smoothing - 1) * scale + 1)

        return Video(name, list(frames), read, is_stills)
