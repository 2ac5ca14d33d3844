"""Any folder of label PNG sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Labels, Size
from vidoubt.bounds import Count, FrameSize
from vidoubt.data.classes import IdTable, class_names
from vidoubt.data.files import (
    FrameFiles,
    StillFiles,
    all_files,
    existing_folder,
    find_videos,
)
from vidoubt.data.images import (
    image_size,
    is_deep_colour,
    is_grey,
    open_image,
    read_deep_colour,
)
from vidoubt.data.labels import check_smoothing, resize, smooth
from vidoubt.data.plausibility import DeferredCheck, check_is_video
from vidoubt.data.records import SPLITS, LabelSet, Video, check_side, check_size
from vidoubt.data.schema import (
    ClassCount,
    ClassNames,
    IdMapping,
    IgnoredIds,
    Location,
    Shares,
    Stills,
)
from vidoubt.data.splits import share_out
from vidoubt.data.stills import OVERSAMPLING
from vidoubt.errors import InputError

_SPLIT_OF_FOLDER = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "held_out"),
}


def read_folder(
    *,
    root: Location,
    classes: ClassCount | ClassNames,
    ignore: IgnoredIds,
    mapping: IdMapping | None,
    size: FrameSize | None,
    smoothing: Count,
    shares: Shares,
    stills: Stills = None,
) -> LabelSet:
    """Read `data=folder`. conf/data/folder.yaml describes the arguments."""
    names = class_names(classes)
    table = IdTable(classes=len(names), ignore=ignore, mapping=mapping)
    reader = PngReader(table=table, size=size, smoothing=smoothing)
    found = find_videos(existing_folder(root), [".png"], stills)
    videos = [reader.video(name, frames) for name, frames in found.items()]
    if stills is None:
        videos = [DeferredCheck(partial(check_is_video, video)).guard(video) for video in videos]
    return LabelSet(classes=names, videos=assign_splits(videos, shares), files=all_files(found))


def assign_splits(
    videos: Sequence[Video[Labels]], shares: Shares
) -> dict[str, list[Video[Labels]]]:
    """Follow folders named train, val and test, and divide the rest by `shares`."""
    named: dict[str | None, list[Video[Labels]]] = {split: [] for split in (*SPLITS, None)}
    for video in videos:
        named[_SPLIT_OF_FOLDER.get(video.name.partition("/")[0].lower())].append(video)
    train, validation, held_out, unnamed = named.values()
    if len(videos) in (len(unnamed), len(train)):
        return share_out(videos, shares)
    if unnamed:
        raise InputError(
            f"data.root has folders named for splits, but video {unnamed[0].name} is in none of "
            "train, val and test. Move it into one."
        )
    if not held_out:
        return share_out(validation, {**shares, "train": 0}) | {"train": train}
    if not validation:
        return share_out(train, {**shares, "held_out": 0}) | {"held_out": held_out}
    return dict(zip(SPLITS, (train, validation, held_out), strict=True))


def read_ids(path: Path) -> NDArray[np.integer]:
    """Read a label image. An indexed PNG gives its indices, never its colours."""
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
    """Reads label PNGs: maps ids to classes, then resizes, then smooths."""

    table: IdTable
    size: Sequence[int] | None
    smoothing: int

    def __post_init__(self) -> None:
        check_smoothing(self.smoothing)

    def video(self, name: str, frames: FrameFiles) -> Video[Labels]:
        """Stills come `OVERSAMPLING` times finer, and may differ in size if they are resized."""
        return Video(name, list(frames), _Pngs(self, frames).read, isinstance(frames, StillFiles))


@dataclass
class _Pngs:
    reader: PngReader
    frames: FrameFiles

    def read(self, number: int) -> Labels:
        path, new_size = self.frames[number], self.reader.size
        size, is_stills = image_size(path), isinstance(self.frames, StillFiles)
        if not new_size:
            check_side(size, path, "Scale them down with data.size.")
        if not (is_stills and new_size):
            check_size(size, path, *self._first)
        labels = self.reader.table.apply(read_ids(path), path)
        (rows, columns), scale = new_size or size, OVERSAMPLING if is_stills else 1
        resized = resize(labels, (rows * scale, columns * scale))
        return smooth(resized, (self.reader.smoothing - 1) * scale + 1)

    @cached_property
    def _first(self) -> tuple[Size, Path]:
        path = next(iter(self.frames.values()))
        return image_size(path), path
