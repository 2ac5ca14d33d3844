"""Any video files or folders of frames, single or paired, with or without box tracks."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from vidoubt.bounds import Side
from vidoubt.data.files import entries, matches_any
from vidoubt.data.footage.assembly import Boxes, Source, assemble, choose_modalities
from vidoubt.data.footage.frames import is_image, is_video_file
from vidoubt.data.footage.records import MODALITIES, CameraSet
from vidoubt.data.footage.tracks import (
    ClassIds,
    box_classes,
    class_list,
    listed_ids,
    read_camel_targets,
    read_corner_targets,
    read_mot_truth,
)
from vidoubt.data.schema import (
    ByModality,
    ClassNames,
    FirstFrame,
    FrameRate,
    Location,
    Modalities,
    Modality,
    Name,
    Patterns,
    Shares,
    as_dict,
)
from vidoubt.errors import InputError

_CAMEL_IDS = {"person": 1, "bicycle": 2, "car": 3, "dog": 18}


def read_videos(
    *,
    root: Location,
    modality: Modality,
    modalities: Modalities | Modality | None,
    labels: Location | None,
    label_format: Literal["mot", "camel", "corners"],
    classes: ClassNames,
    ids: dict[Name, int] | None,
    ignore: list[int],
    shares: Shares,
    height: Side | None,
    fps: FrameRate | None,
    names: ByModality[Patterns | None],
    first_frame: FirstFrame = None,
) -> CameraSet:
    """Read `data=video`. conf/data/video.yaml describes the arguments."""
    top = Path(os.path.normpath(Path(str(root)).expanduser().absolute()))
    if not top.exists():
        raise InputError(f"data.root: {top} does not exist.")
    class_names, namer = box_classes(classes), _Namer(names)
    videos = _find_videos(top, namer, modality)
    used = choose_modalities(modalities, {name: video.cameras for name, video in videos.items()})
    is_mot, by_place = label_format == "mot", label_format == "corners"
    if labels is None or by_place:
        given = {"ids": ids, "ignore": ignore or None, "first_frame": first_frame}
        if unused := [key for key, value in given.items() if value is not None]:
            cause = "data.labels=null" if labels is None else "data.label_format=corners"
            raise InputError(f"data.{unused[0]} has no effect with {cause}.")
    files = {} if labels is None else _label_files(videos, str(labels), namer, used[-1])

    def source(name: str, video: _Found) -> Source:
        if not (path := files.get(name)):
            return Source(name=name, cameras=video.cameras, fps=fps)
        read = _reader(path, label_format, class_names, ids, ignore)
        boxes = Boxes(path, read, namer.split(path)[0], by_place=by_place, is_mot=is_mot)
        others = [listing] if (listing := class_list(path)) else []
        return Source(name=name, cameras=video.cameras, boxes=boxes, fps=fps, other_files=others)

    return assemble(
        list(starmap(source, videos.items())),
        classes=class_names,
        modalities=used,
        shares=shares,
        height=height,
        first_frame=first_frame,
    )


def _reader(
    path: Path,
    label_format: str,
    classes: list[str],
    ids: Mapping[Any, int] | None,
    ignore: Collection[int],
) -> Callable[[], pd.DataFrame]:
    if label_format == "corners":
        return partial(read_corner_targets, path)
    if label_format == "camel":
        class_ids = ClassIds(classes=classes, ids=ids or _CAMEL_IDS, ignore=ignore)
        return partial(read_camel_targets, path, class_ids)
    if not ids:
        listed = listed_ids(path) or {}
        if len(classes) == 1 and len(listed) <= 1:
            return partial(read_mot_truth, path, ignore=ignore)
        if listed and (unlisted := [name for name in classes if name not in listed]):
            raise InputError(
                f"data.classes: {unlisted[0]} is not in {class_list(path)}, "
                f"which lists {', '.join(listed)}."
            )
        ids = listed or {name: id_ for id_, name in enumerate(classes, start=1)}
    return partial(read_mot_truth, path, ClassIds(classes=classes, ids=ids, ignore=ignore))


def _label_files(
    videos: Mapping[str, _Found], pattern: str, namer: _Namer, preferred: str
) -> dict[str, Path]:
    """Each video's label file. Of a pair's two, that of the `preferred` modality is used."""
    crowd = Counter(video.folder for video in videos.values())
    owners: dict[Path, str] = {}
    for name, video in videos.items():
        found = _find_labels(video, pattern, namer, is_alone=crowd[video.folder] == 1)
        match [path for path in found if namer.split(path)[0] == preferred] or found:
            case [path] if owners.setdefault(path, name) != name:
                raise InputError(f"data.labels gives {path} to both {owners[path]} and {name}.")
            case [one, other, *_]:
                raise InputError(f"{one} and {other} both match data.labels for {name}. Narrow it.")
    if not owners:
        raise InputError(
            f"data.labels: no video has a file like {pattern} beside it. "
            "Where a folder holds several videos, a label file must bear its video's name."
        )
    return {name: path for path, name in owners.items()}


@dataclass(frozen=True)
class _Namer:
    """Tells a camera by a word in a name, such as the "IR" of "walk_IR.mp4"."""

    words: ByModality[Patterns | None]

    def split(self, path: Path) -> tuple[str | None, str]:
        """The modality, and the name without its word."""
        stem = _stem(path)
        for word in reversed(list(re.finditer(r"[^\W\d_]+", stem))):
            for modality in MODALITIES:
                if matches_any(word[0], as_dict(self.words).get(modality)):
                    before, after = stem[: word.start()].rstrip("_-. "), stem[word.end() :]
                    return modality, (before + after).strip("_-. ")
        return None, stem


@dataclass(frozen=True)
class _Found:
    """One video, or a pair."""

    folder: Path
    stem: str
    """Empty for a pair whose folder names it."""
    cameras: Mapping[str, Path]


def _find_videos(root: Path, namer: _Namer, modality: str) -> dict[str, _Found]:
    """Find the videos and pairs under `root`, by name. Single videos get `modality`."""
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
    videos = [_Found(*place, cameras) for place, cameras in pairs.items()]
    for place, group in groups.items():
        # Among pairs, a lone "thermal.mp4" has lost its partner, and is still thermal.
        videos += [
            _Found(path.parent, _stem(path), {named if pairs and named else modality: path})
            for named, path in group
            if not (named and place in pairs)
        ]
    by_name: dict[str, _Found] = {}
    for video in videos:
        inside = (video.folder / video.stem).relative_to(root.parent if paths == [root] else root)
        name = inside.as_posix() if inside.parts else root.name
        if (twin := by_name.setdefault(name, video)) != video:
            one, other = (min(each.cameras.values()) for each in (twin, video))
            raise InputError(f"{one} and {other} would both be named {name}. Move one away.")
    return dict(sorted(by_name.items()))


def _find_labels(video: _Found, pattern: str, namer: _Namer, *, is_alone: bool) -> list[Path]:
    """The files that match `pattern` and belong to a video.

    They bear its name, or lie in its folder of frames, or lie beside it while no other video does.
    """
    beside = _glob(video.folder, pattern)
    stems = {video.stem, *map(_stem, video.cameras.values())}
    exact = [path for path in beside if stems & {path.stem, namer.split(path)[1]}]
    # "walk_gt" and "gt-walk" belong to "walk"; "walk2" and "walk_2_gt" do not.
    marked = re.compile(rf"([a-z]+[-_. ])?{re.escape(video.stem)}([-_. ][a-z]+)*", re.IGNORECASE)
    named = [path for path in beside if video.stem and marked.fullmatch(path.stem)]
    inside = [path for camera in video.cameras.values() for path in _glob(camera, pattern)]
    return exact or named or sorted(set(inside)) or (beside if is_alone else [])


def _glob(folder: Path, pattern: str) -> list[Path]:
    """Like `Path.glob`, but takes absolute patterns, skips hidden files and ignores suffix case."""
    stem, dot, extension = pattern.rpartition(".")
    if dot and extension.isalnum():
        pattern = stem + dot + "".join(f"[{char.lower()}{char.upper()}]" for char in extension)
    names = glob.glob(pattern, root_dir=folder)  # noqa: PTH207
    return [folder / name for name in sorted(names) if (folder / name).is_file()]


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def _walk(path: Path) -> Iterator[Path]:
    """Yield the video files and the folders of frames."""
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
