"""Find the frames of videos in a folder tree."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from vidoubt.errors import InputError

FrameFiles = dict[int, Path]
"""One video's files by frame number, in time order."""

# Digits that run into a word, as in "leftImg8bit", are not a frame number.
_NUMBERED = re.compile(r"(.*?)(\d+)(?![a-zA-Z\d])(?:\D|\d+[a-zA-Z])*")


def existing_folder(path: str | Path, key: str = "data.root") -> Path:
    folder = Path(str(path)).expanduser()
    if not folder.is_dir():
        raise InputError(f"{key}: {folder} is not a folder.")
    return folder


def split_name(name: str) -> tuple[str, int] | None:
    """What comes before a file name's frame number, and that number."""
    match = _NUMBERED.fullmatch(Path(name).stem)
    return (match[1].rstrip("_-. "), int(match[2])) if match else None


def find_videos(root: Path, suffixes: Collection[str]) -> dict[str, FrameFiles]:
    """Each folder is a video, or several if its files' names differ before the frame number."""
    folders: dict[Path, dict[str, FrameFiles]] = defaultdict(lambda: defaultdict(dict))
    for path in _visible_files(root):
        if path.suffix.lower() not in suffixes:
            continue
        if not (parts := split_name(path.name)):
            raise InputError(f"{path}: the name holds no frame number.")
        prefix, number = parts
        if (twin := folders[path.parent][prefix].setdefault(number, path)) != path:
            raise InputError(f"{twin} and {path} are both frame {number}.")
    if not folders:
        raise InputError(f"{root} holds no {' or '.join(suffixes)} files.")
    videos = {}
    for folder, by_prefix in folders.items():
        for prefix, frames in by_prefix.items():
            name = folder.relative_to(root) / (prefix if len(by_prefix) > 1 else "")
            videos[name.as_posix() if name.parts else root.resolve().name] = dict(
                sorted(frames.items())
            )
    return dict(sorted(videos.items()))


def all_files(*found: dict[str, FrameFiles]) -> list[Path]:
    return [path for videos in found for frames in videos.values() for path in frames.values()]


def _visible_files(folder: Path) -> Iterable[Path]:
    """Unlike `rglob`, follows linked folders, from which data sets are often put together."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            yield from _visible_files(path) if path.is_dir() else [path]
