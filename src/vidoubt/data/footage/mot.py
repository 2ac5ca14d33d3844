"""MOTChallenge: pedestrian tracks in visible video."""

import configparser
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from vidoubt.bounds import Side
from vidoubt.data.files import ENCODING, entries, existing_folder, find_entry, reading
from vidoubt.data.footage.assembly import Boxes, Source, assemble
from vidoubt.data.footage.records import NO_CLASS, CameraSet
from vidoubt.data.footage.tracks import box_classes, class_list, listed_ids, read_mot_truth
from vidoubt.data.schema import (
    FirstFrame,
    Location,
    Sequences,
    Shares,
)
from vidoubt.data.splits import pick_sequences
from vidoubt.errors import InputError, try_all

_DETECTOR = re.compile(r"-(DPM|FRCNN|SDP)$")
_MOT_CLASSES = ["person"]
_RATE = re.compile(r"\d+([.,]\d*)?")


def read_mot(
    *,
    root: Location,
    sequences: Sequences,
    shares: Shares,
    height: Side | None,
    first_frame: FirstFrame = None,
) -> CameraSet:
    """Read `data=mot`. conf/data/mot.yaml describes the arguments."""
    folders = _find_sequences(existing_folder(root))
    splits = pick_sequences(sequences, folders)
    if sequences is None:
        # MOT17 holds each video once for each detector; the copies would leak between splits.
        splits = dict.fromkeys({_DETECTOR.sub("", name): name for name in splits}.values())
    own_classes = try_all(lambda name: _classes(folders[name]), splits)
    classes = box_classes([*dict.fromkeys(chain(*own_classes.values()))] or _MOT_CLASSES)
    sources = try_all(lambda name: _source(name, folders[name], splits[name], classes), splits)
    return assemble(
        list(sources.values()),
        classes=classes,
        modalities=["rgb"],
        shares=shares,
        height=height,
        first_frame=first_frame,
    )


def _find_sequences(root: Path) -> dict[str, Path]:
    """The sequences' folders by name, or by path where names repeat."""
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
    if any(find_entry(folder, part) for part in ("img1", "gt/gt.txt", "seqinfo.ini")):
        yield folder
    else:
        for inner in filter(Path.is_dir, entries(folder)):
            yield from _walk(inner)


def _classes(folder: Path) -> list[str]:
    """The classes of a sequence's ground truth, in the order of its labels."""
    labels = find_entry(folder, "gt/gt.txt")
    return list(listed_ids(labels) or _MOT_CLASSES) if labels else []


def _source(name: str, folder: Path, split: str | None, classes: Sequence[str]) -> Source:
    info, labels = find_entry(folder, "seqinfo.ini"), find_entry(folder, "gt/gt.txt")
    # MOT15 comes without that file.
    images, fps, title = _read_info(info) if info else ("img1", None, "")
    frames = find_entry(folder, images)
    if not (frames and frames.is_dir()):
        raise InputError(
            f"{folder} has no {images} folder of frames. "
            "Add it, or pick other sequences with data.sequences=[NAME]."
        )
    label_of = {at: classes.index(each) for at, each in enumerate(_classes(folder))}
    return Source(
        name=name,
        cameras={"rgb": frames},
        boxes=Boxes(labels, partial(_read_targets, labels, title, label_of), is_mot=True)
        if labels
        else None,
        fps=fps,
        split=split,
        other_files=[path for path in (info, labels and class_list(labels)) if path],
    )


def _read_targets(path: Path, benchmark: str, label_of: dict[int, int]) -> pd.DataFrame:
    """`label_of` turns the sequence's own labels into the dataset's."""
    rows = read_mot_truth(path, benchmark=benchmark)
    return rows.assign(label=rows["label"].map(label_of | {NO_CLASS: NO_CLASS}).astype(int))


def _read_info(path: Path) -> tuple[str, float | None, str]:
    """Read seqinfo.ini: the frames' folder, their rate and the sequence's name."""
    info = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        with reading(path):
            info.read_string(path.read_text(encoding=ENCODING), path.name)
    except configparser.Error as error:
        raise InputError(f"{path} cannot be read: {' '.join(str(error).split())}") from error
    values = {key: text.strip("\"'") for section in info.values() for key, text in section.items()}
    images, name = values.get("imdir") or "img1", values.get("name", "")
    if (rate := values.get("framerate")) is None:
        return images, None, name
    if not (_RATE.fullmatch(rate) and (fps := float(rate.replace(",", ".")))):
        raise InputError(f"{path}: frameRate must be a number above 0, not {rate!r}.")
    return images, fps, name
