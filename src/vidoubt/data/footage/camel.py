"""CAMEL (Gebhardt and Wolf): registered visible and thermal video with box tracks."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from vidoubt.bounds import Side
from vidoubt.data.files import entries, existing_folder, matches_any
from vidoubt.data.footage.assembly import Boxes, Source, assemble, choose_modalities
from vidoubt.data.footage.frames import is_video_file
from vidoubt.data.footage.records import MODALITIES, CameraSet
from vidoubt.data.footage.tracks import ClassIds, box_classes, read_camel_targets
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
    Sequences,
    Shares,
    as_dict,
)
from vidoubt.data.splits import pick_sequences
from vidoubt.errors import InputError, try_all


def read_camel(
    *,
    root: Location,
    modalities: Modalities | Modality | None,
    classes: ClassNames,
    ids: dict[Name, int],
    ignore: list[int],
    sequences: Sequences,
    shares: Shares,
    height: Side | None,
    fps: FrameRate | None,
    labels_from: Modality,
    sequence_names: Patterns,
    frame_names: ByModality[Patterns | None],
    label_names: ByModality[Patterns | None],
    first_frame: FirstFrame = None,
) -> CameraSet:
    """Read `data=camel`. conf/data/camel.yaml describes the arguments."""
    names = box_classes(classes)
    class_ids = ClassIds(classes=names, ids=ids, ignore=ignore)
    folders = _find_sequences(existing_folder(root), sequence_names)
    splits = pick_sequences(sequences, folders, _name)
    cameras = try_all(lambda name: _find_cameras(folders[name], frame_names), splits)
    used = choose_modalities(modalities, cameras)
    preferred = labels_from if labels_from in used else used[0]

    def boxes(folder: Path) -> Boxes | None:
        files = [path for path in entries(folder) if path.is_file()]
        found = _by_modality(files, label_names, "data.label_names")
        if not found:
            return None
        modality = preferred if preferred in found else next(iter(found))
        return Boxes(
            found[modality], partial(read_camel_targets, found[modality], class_ids), modality
        )

    sources = [
        Source(name=name, cameras=cameras[name], boxes=boxes(folders[name]), fps=fps, split=split)
        for name, split in splits.items()
    ]
    return assemble(
        sources,
        classes=names,
        modalities=used,
        shares=shares,
        height=height,
        first_frame=first_frame,
    )


def _name(spelling: object) -> str:
    """4, "Seq4" and "sequence_04" are all "Seq4"."""
    number = re.search(r"\d+", str(spelling))
    return f"Seq{int(number[0])}" if number else str(spelling)


def _matching(paths: Iterable[Path], patterns: Patterns | None) -> list[Path]:
    return [path for path in paths if matches_any(path.name, patterns)]


def _find_sequences(root: Path, patterns: Patterns) -> dict[str, Path]:
    inside = _matching(filter(Path.is_dir, entries(root)), patterns)
    folders: dict[str, Path] = {}
    for folder in inside or _matching([root.resolve()], patterns):
        if (twin := folders.setdefault(_name(folder.name), folder)) != folder:
            raise InputError(f"{twin} and {folder} are both {_name(folder.name)}.")
    if not folders:
        raise InputError(f"{root} holds no folder that matches data.sequence_names={patterns}.")
    return {name: folders[name] for name in sorted(folders, key=lambda name: (len(name), name))}


def _find_cameras(folder: Path, patterns: ByModality[Patterns | None]) -> dict[str, Path]:
    videos = [path for path in entries(folder) if path.is_dir() or is_video_file(path)]
    if not (cameras := _by_modality(videos, patterns, "data.frame_names")):
        raise InputError(f"{folder} holds no video or folder that matches data.frame_names.")
    return cameras


def _by_modality(
    paths: list[Path], patterns: ByModality[Patterns | None], key: str
) -> dict[str, Path]:
    found = {}
    for modality in MODALITIES:
        match _matching(paths, as_dict(patterns).get(modality)):
            case [path]:
                found[modality] = path
            case [one, other, *_]:
                raise InputError(f"{one} and {other} both match {key}.{modality}. Narrow it.")
    return found
