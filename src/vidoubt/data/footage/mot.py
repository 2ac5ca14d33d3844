"""MOTChallenge: pedestrian tracks in visible video."""

import configparser
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from vidoubt.data.files import existing_folder
from vidoubt.data.footage.frames import entries
from vidoubt.data.footage.recording import Boxes, Source, open_footage
from vidoubt.data.footage.records import Footage
from vidoubt.data.footage.sequences import Listed, pick_sequences
from vidoubt.data.footage.tracks import read_mot_truth
from vidoubt.errors import InputError

_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")


def read_mot(
    *, root: str, sequences: Listed, shares: Mapping[str, float], height: int | None
) -> Footage:
    folders = _find_sequences(existing_folder(root))
    roles = pick_sequences(sequences, folders)
    if sequences is None:
        # MOT17 holds each video once for each detector; the copies would leak between roles.
        roles = dict.fromkeys({_DETECTOR.sub("", name): name for name in roles}.values())
    sources = [_source(name, folders[name], role) for name, role in roles.items()]
    return open_footage(
        sources, classes=["person"], modalities=["rgb"], shares=shares, height=height
    )


def _find_sequences(root: Path) -> dict[str, Path]:
    """By their folder's name, or by their path where names repeat."""
    if not (folders := list(_walk(root))):
        raise InputError(f"{root} holds no sequence: no folder has img1, gt/gt.txt or seqinfo.ini.")
    if folders == [root]:
        return {root.resolve().name: root}
    uses = Counter(folder.name for folder in folders)
    return {
        folder.name if uses[folder.name] == 1 else folder.relative_to(root).as_posix(): folder
        for folder in folders
    }


def _walk(folder: Path) -> Iterator[Path]:
    if any((folder / part).exists() for part in ("img1", "gt/gt.txt", "seqinfo.ini")):
        yield folder
    else:
        for inner in filter(Path.is_dir, entries(folder)):
            yield from _walk(inner)


def _source(name: str, folder: Path, role: str | None) -> Source:
    info, truth = folder / "seqinfo.ini", folder / "gt" / "gt.txt"
    images, fps = _read_info(info)
    if not (folder / images).is_dir():
        raise InputError(
            f"{folder} has no {images} folder of frames. "
            "Add it, or pick other sequences with data.sequences=[NAME]."
        )
    return Source(
        name=name,
        cameras={"rgb": folder / images},
        boxes=Boxes(truth, read_mot_truth(truth)) if truth.exists() else None,
        fps=fps,
        role=role,
        other_files=[info] if info.exists() else [],
    )


def _read_info(path: Path) -> tuple[str, float | None]:
    """The frames' folder and rate. MOT15 comes without this file."""
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read(path, encoding="utf-8-sig")
        fps = info.getfloat("Sequence", "frameRate", fallback=None)
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if fps is not None and not fps > 0:
        raise InputError(f"{path}: frameRate must be above 0, not {fps:g}.")
    return info.get("Sequence", "imDir", fallback="img1"), fps
