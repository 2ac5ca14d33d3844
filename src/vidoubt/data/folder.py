"""Any folder of label PNG sequences."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from vidoubt.arrays import Labels, Size
from vidoubt.data.classes import IdTable, class_names
from vidoubt.data.files import Stills, all_files, existing_folder, find_videos
from vidoubt.data.plausibility import DeferredCheck, check_is_video
from vidoubt.data.png import PngReader
from vidoubt.data.records import ROLES, LabelSet, Video
from vidoubt.data.roles import share_out
from vidoubt.errors import InputError

_ROLE_OF_FOLDER = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "held_out"),
}


def read_folder(
    *,
    root: str,
    classes: int | Sequence[str],
    ignore: Collection[int],
    mapping: Mapping[int, int] | None,
    size: Size | None,
    smoothing: int,
    shares: Mapping[str, float],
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


def assign_roles(
    videos: Sequence[Video[Labels]], shares: Mapping[str, float]
) -> dict[str, list[Video[Labels]]]:
    """Follow folders named train, val and test, and share out what they leave open."""
    named: dict[str | None, list[Video[Labels]]] = {role: [] for role in (*ROLES, None)}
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
    return dict(zip(ROLES, (train, validation, held_out), strict=True))
