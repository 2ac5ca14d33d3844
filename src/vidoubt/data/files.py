"""Find the frames of videos in a folder tree, by the files' names."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from vidoubt.data.schema import Location, Patterns, Stills
from vidoubt.errors import InputError

ENCODING = "utf-8-sig"
"""Of every text file: UTF-8, with or without the mark that Windows puts first."""

FrameFiles = dict[int, Path]
"""One video's files by frame number, in time order."""

Names = Mapping[Path, str]
"""For each file of a folder, the name that tells its video and frame."""


_CITYSCAPES = re.compile(r"(.*[^\d_]_\d{6})_(\d{6})(?:_.*)?")
_CITYSCAPES_SNIPPET = 30  # frames
_NUMBER = re.compile(r"(\d+)")
# Left by macOS's zip files, and on Synology's and Windows's disks.
_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


class StillFiles(FrameFiles):
    """Unrelated images, numbered in the order of their names."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a library's failure to read `path` as an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
    except (OSError, KeyError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def existing_folder(path: Location, key: str = "data.root") -> Path:
    folder = Path(str(path)).expanduser()
    if not folder.is_dir():
        raise InputError(f"{key}: {folder} is not a folder.")
    return folder


def entries(folder: Path) -> list[Path]:
    """A folder's files and subfolders, sorted by name, without hidden ones."""
    names = sorted(os.listdir(folder))  # noqa: PTH208  Names sort far faster than paths.
    return [folder / name for name in names if not name.startswith(_HIDDEN)]


def find_entry(folder: Path, name: str) -> Path | None:
    """The file or folder at the relative path `name`, in any letter case."""
    if (folder / name).exists():
        return folder / name
    path = folder
    for part in Path(name.lower()).parts:
        held = {each.name.lower(): each for each in entries(path)} if path.is_dir() else {}
        if part not in held:
            return None
        path = held[part]
    return path


def matches_any(name: str, patterns: Patterns | None) -> bool:
    """Whether a name fits one of the shell-style patterns, in any letter case."""
    listed = [patterns] if isinstance(patterns, str) else patterns or []
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in listed)


def find_videos(
    root: Path, suffixes: Collection[str], stills: Stills = False
) -> dict[str, FrameFiles]:
    return group_videos(root, find_folders(root, suffixes), stills)


def find_folders(root: Path, suffixes: Collection[str]) -> dict[Path, Names]:
    """The files with their stems, by their folder's path from `root`."""
    folders: dict[Path, dict[Path, str]] = defaultdict(dict)
    for path in _visible_files(root):
        if path.suffix.lower() in suffixes:
            folders[path.parent][path] = path.stem
    if not folders:
        raise InputError(f"{root} holds no {' or '.join(suffixes)} files.")
    return {folder.relative_to(root): names for folder, names in folders.items()}


def group_videos(
    root: Path, folders: Mapping[Path, Names], stills: Stills
) -> dict[str, FrameFiles]:
    """Files by video name. A folder is stills, a video, or several with different prefixes."""
    videos, of_stills = {}, _folders_of_stills(folders, stills)
    for folder, names in folders.items():
        if folder in of_stills:
            in_order = sorted(names, key=lambda path: _natural(names[path]))
            by_prefix: dict[str, FrameFiles] = {"": StillFiles(enumerate(in_order))}
        else:
            by_prefix = number_frames(names)
        for prefix, frames in by_prefix.items():
            name = folder / (prefix if len(by_prefix) > 1 else "")
            videos[name.as_posix() if name.parts else root.resolve().name] = frames
    return dict(sorted(videos.items()))


def number_frames(names: Names) -> dict[str, FrameFiles]:
    """Group files by what comes before the frame number in the name given for each.

    The frame number is the last one that varies among the names, which skips the 8 of
    "leftImg8bit".
    """
    pieces = {path: _NUMBER.split(name) for path, name in names.items()}
    shortest = min(pieces, key=lambda path: len(pieces[path]))
    from_the_right = range(-2, -len(pieces[shortest]), -2)
    if not from_the_right:
        raise InputError(f"{shortest}: the name {names[shortest]!r} holds no frame number.")
    varying = (at for at in from_the_right if len({parts[at] for parts in pieces.values()}) > 1)
    place = next(varying, from_the_right[0])
    videos: dict[str, FrameFiles] = defaultdict(dict)
    for path, parts in pieces.items():
        prefix, number = "".join(parts[:place]).strip("_-./ "), int(parts[place])
        if (twin := videos[prefix].setdefault(number, path)) != path:
            raise InputError(f"{twin} and {path} are both frame {number}.")
    return {prefix: dict(sorted(frames.items())) for prefix, frames in videos.items()}


def all_files(*found: dict[str, FrameFiles]) -> list[Path]:
    return [path for videos in found for frames in videos.values() for path in frames.values()]


def _natural(name: str) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(name))]


def _folders_of_stills(folders: Mapping[Path, Names], stills: Stills) -> set[Path]:
    if stills is None:
        return {folder for folder, names in folders.items() if _are_cityscapes_stills(names)}
    if isinstance(stills, bool):
        return set(folders) if stills else set()
    chosen = set()
    for top in map(str, stills):
        if not (inside := {folder for folder in folders if folder.is_relative_to(top)}):
            raise InputError(f"data.stills: data.root has no folder {top} with frames in it.")
        chosen |= inside
    return chosen


def _are_cityscapes_stills(names: Names) -> bool:
    """In `<city>_<sequence>_<frame>`, stills have a sequence each, or lie far apart in one."""
    places = []
    for name in names.values():
        if not (match := _CITYSCAPES.fullmatch(name)):
            return False
        places.append((match[1], int(match[2])))
    steps = [b - a for (one, a), (other, b) in pairwise(sorted(places)) if one == other]
    return not steps or median_low(steps) > _CITYSCAPES_SNIPPET


def _visible_files(folder: Path) -> Iterable[Path]:
    """All files below `folder`. Unlike `rglob` it follows links, which datasets often use."""
    for path in entries(folder):
        yield from _visible_files(path) if path.is_dir() else [path]
