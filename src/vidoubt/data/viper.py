"""VIPER's class maps: `{train,val}/cls/001/001_00010.png`."""

from vidoubt.bounds import Count, FrameSize
from vidoubt.data.classes import IdTable
from vidoubt.data.files import all_files, existing_folder, find_videos
from vidoubt.data.folder import PngReader, assign_splits
from vidoubt.data.records import LabelSet
from vidoubt.data.schema import ClassCount, IgnoredIds, LabelId, Location, Name, Shares
from vidoubt.errors import InputError


def read_viper(
    *,
    root: Location,
    ids: dict[Name, LabelId],
    ignore: IgnoredIds,
    classes: ClassCount,
    size: FrameSize,
    smoothing: Count,
    shares: Shares,
) -> LabelSet:
    """Read `data=viper`. The rarest of the classes in `ids` are merged to reach `classes`."""
    if classes > len(ids):
        raise InputError(f"data.classes must be a count from 2 to {len(ids)}, not {classes}.")
    mapping = {id_: index for index, id_ in enumerate(ids.values())}
    table = IdTable(classes=len(ids), ignore=ignore, mapping=mapping)
    reader = PngReader(table=table, size=size, smoothing=smoothing)
    found = {
        f"{part}/{name}": frames
        for part in ("train", "val")
        for name, frames in find_videos(
            existing_folder(existing_folder(root) / part / "cls"), [".png"]
        ).items()
    }
    videos = [reader.video(name, frames) for name, frames in found.items()]
    return LabelSet(
        classes=list(map(str, ids)),
        videos=assign_splits(videos, shares),
        files=all_files(found),
        merge_to=classes,
    )
