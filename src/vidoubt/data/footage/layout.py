"""Find videos, pairs of them and their label files in a tree of no fixed layout."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from vidoubt.data.files import entries
from vidoubt.data.footage.frames import is_image, is_video_file
from vidoubt.data.footage.records import MODALITIES
from vidoubt.errors import InputError


@dataclass(frozen=True)
class Namer:
    """Tells a camera by a word in a name, such as the "IR" of "walk_IR.mp4"."""

    words: Mapping[str, Sequence[str] | str]

    def split(self, path: Path) -> tuple[str | None, str]:
        """The modality, and the name without its word."""
        stem = _stem(path)
        for word in reversed(list(re.finditer(r"[^\W\d_]+", stem))):
            for modality in MODALITIES:
                listed = self.words.get(modality) or []
                patterns = [listed] if isinstance(listed, str) else listed
                if any(fnmatchcase(word[0].lower(), pattern.lower()) for pattern in patterns):
                    before, after = stem[: word.start()].rstrip("_-. "), stem[word.end() :]
                    return modality, (before + after).strip("_-. ")
        return None, stem


@dataclass(frozen=True)
class Found:
    """One video, or a pair."""

    folder: Path
    stem: str
    """Empty for a pair whose folder names it."""
    cameras: Mapping[str, Path]


def find_footage(root: Path, namer: Namer, modality: str) -> dict[str, Found]:
    """By name. `modality` is that of single videos."""
    if not (paths := list(_walk(root))):
        raise InputError(f"data.root: {root} holds no video files or folders of frames.")
    groups: dict[tuple[Path, str], list[tuple[str | None, Path]]] = defaultdict(list)
    for path in paths:
        named, rest = namer.split(path)
        groups[path.parent, rest].append((named, path))
    pairs = {
        place: {named: path for named, path in group if named}
        for place, group in groups.items()
        if sorted(named for named, _ in group if named) == list(MODALITIES)
    }
    videos = [Found(*place, cameras) for place, cameras in pairs.items()]
    for place, group in groups.items():
        # Among pairs, a lone "thermal.mp4" has lost its partner, and is still thermal.
        videos += [
            Found(path.parent, _stem(path), {named if pairs and named else modality: path})
            for named, path in group
            if not (named and place in pairs)
        ]
    by_name: dict[str, Found] = {}
    for video in videos:
        inside = (video.folder / video.stem).relative_to(root.parent if paths == [root] else root)
        name = inside.as_posix() if inside.parts else root.name
        if (twin := by_name.setdefault(name, video)) != video:
            one, other = (min(each.cameras.values()) for each in (twin, video))
            raise InputError(f"{one} and {other} would both be named {name}. Move one away.")
    return dict(sorted(by_name.items()))


def find_labels(video: Found, pattern: str, namer: Namer, *, is_alone: bool) -> list[Path]:
    """The matches that bear the video's name, or lie in its folder of frames, or, if it is alone
    in its folder, all that lie beside it."""
    beside = _glob(video.folder, pattern)
    stems = {video.stem, *map(_stem, video.cameras.values())}
    exact = [path for path in beside if stems & {path.stem, namer.split(path)[1]}]
    # "walk_gt" and "gt-walk" belong to "walk"; "walk2" and "walk_2_gt" do not.
    marked = re.compile(rf"([a-z]+[-_. ])?{re.escape(video.stem)}([-_. ][a-z]+)*", re.IGNORECASE)
    named = [path for path in beside if video.stem and marked.fullmatch(path.stem)]
    inside = [path for camera in video.cameras.values() for path in _glob(camera, pattern)]
    return exact or named or sorted(set(inside)) or (beside if is_alone else [])


def _glob(folder: Path, pattern: str) -> list[Path]:
    """Unlike `Path.glob`, takes an absolute pattern and skips hidden files. The extension may have
    any letter case."""
    stem, dot, extension = pattern.rpartition(".")
    if dot and extension.isalnum():
        pattern = stem + dot + "".join(f"[{char.lower()}{char.upper()}]" for char in extension)
    names = glob.glob(pattern, root_dir=folder)  # noqa: PTH207
    return [folder / name for name in sorted(names) if (folder / name).is_file()]


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    held = entries(path)
    inner = [each for each in held if not is_image(each) and (each.is_dir() or is_video_file(each))]
    # Thumbnails do not make a folder a video, nor does a preview hide a folder's frames.
    if sum(map(is_image, held)) > len(inner):
        yield path
    else:
        for each in inner:
            yield from _walk(each)
