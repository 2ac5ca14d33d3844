"""CamVid in SegNet's layout: one 15 Hz video in `valannot`, and stills taken once a second."""

from pathlib import Path

from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.data.classes import IdTable, class_names
from vidoubt.data.files import StillFiles, all_files, existing_folder, find_videos
from vidoubt.data.folder import PngReader
from vidoubt.data.records import LabelSet
from vidoubt.data.schema import ClassCount, ClassNames, IgnoredIds, Location
from vidoubt.errors import InputError

_VALIDATION_SHARE = 0.1


def read_camvid(
    *,
    root: Location,
    classes: ClassCount | ClassNames,
    ignore: IgnoredIds,
    things: list[Natural],
    size: FrameSize,
    smoothing: Count,
    margin: Natural,
) -> LabelSet:
    """Read `data=camvid`. The video is held out; stills within `margin` frames of it are unused."""
    names = class_names(classes)
    if not set(things) <= set(range(len(names))):
        raise InputError(f"data.things must be among the {len(names)} classes, not {things}.")
    table = IdTable(classes=len(names), ignore=ignore)
    video_files, *still_files = (
        find_videos(existing_folder(existing_folder(root) / folder), [".png"])
        for folder in ("valannot", "trainannot", "testannot")
    )
    filmed = [(_drive(path), n) for each in video_files.values() for n, path in each.items()]
    near_video = {
        (drive, number + shift) for drive, number in filmed for shift in range(-margin, margin + 1)
    }
    stills = sorted(
        (
            path
            for found in still_files
            for frames in found.values()
            for number, path in frames.items()
            if (_drive(path), number) not in near_video
        ),
        key=lambda path: path.name,
    )
    if len(stills) < 2:
        raise InputError(f"{root} has under 2 stills beyond data.margin={margin} of its video.")
    cut = len(stills) - max(1, round(_VALIDATION_SHARE * len(stills)))
    reader = PngReader(table=table, size=size, smoothing=smoothing)
    videos = {
        "train": [reader.video("stills", StillFiles(enumerate(stills[:cut])))],
        "validation": [reader.video("stills", StillFiles(enumerate(stills[cut:])))],
        "held_out": [reader.video(name, frames) for name, frames in video_files.items()],
    }
    files = all_files(video_files, *still_files)
    return LabelSet(classes=names, videos=videos, files=files, things=things)


def _drive(path: Path) -> str:
    """The name of the video that a frame was taken from, such as 0016E5."""
    return path.name.partition("_")[0]
