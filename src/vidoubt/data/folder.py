"""Any folder of label PNG sequences."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import Labels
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
    size: Sequence[int] | None
    smoothing: int

    def __post_init__(self) -> None:
        check_smoothing(self.smoothing)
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


_ROLE_OF_FOLDER = {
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
    names = class_names(classes)
    table = IdTable(classes=len(names), ignore=ignore, mapping=mapping)
    reader = PngReader(table=table, size=size, smoothing=smoothing)
    found = find_videos(existing_folder(root), [".png"], stills)
    videos = [reader.video(name, frames) for name, frames in found.items()]
    if stills is None:
        videos = [DeferredCheck(partial(check_is_video, video)).guard(video) for video in videos]
    return LabelSet(classes=names, videos=assign_roles(videos, shares), files=all_files(found))


def assign_roles(videos: Sequence[Video[Labels]], shares: Shares) -> dict[str, list[Video[Labels]]]:
    """Follow folders named train, val and test, and share out what they leave open."""
    named: dict[str | None, list[Video[Labels]]] = {role: [] for role in (*SPLITS, None)}
    for video in videos:
        named[_ROLE_OF_FOLDER.get(video.name.partition("/")[0].lower())].append(video)
    train, validation, held_out, unnamed = named.values()
    if len(videos) in (len(unnamed), len(train)):
        return share_out(videos, shares)
    if unnamed:
        raise InputError(
            f"data.root has folders named for roles, but video {unnamed[0].name} is in none of "
            "train, val and test. Move it into one."
        )
    if not held_out:
        return share_out(validation, {**shares, "train": 0}) | {"train": train}
    if not validation:
        return share_out(train, {**shares, "held_out": 0}) | {"held_out": held_out}
    return dict(zip(SPLITS, (train, validation, held_out), strict=True))
