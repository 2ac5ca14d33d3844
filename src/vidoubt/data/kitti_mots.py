"""KITTI MOTS: `instances_txt/0000.txt`, with a run-length mask for each object in each frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as rle

from vidoubt.arrays import UNLABELLED, Labels, Size
from vidoubt.data.files import entries, existing_folder, find_entry, read_text
from vidoubt.data.labels import check_size, resize, smooth
from vidoubt.data.limits import check_side
from vidoubt.data.records import LabelSet, Video
from vidoubt.errors import InputError

CLASSES = ("background", "car", "pedestrian")

_FOLDER = "instances_txt"
_LABELS = {1: 1, 2: 2, 10: UNLABELLED}


class _Mask(NamedTuple):
    label: int
    size: Size
    counts: bytes
    source: str

    def pixels(self) -> NDArray[np.bool_]:
        try:
            decoded = rle.decode({"size": self.size, "counts": self.counts})
        except ValueError:
            decoded = None
        # The decoder pads runs that are cut short, and says nothing.
        if decoded is None or rle.encode(decoded)["counts"] != self.counts:
            raise InputError(f"{self.source}: the mask does not fill its height and width.")
        return decoded.view(np.bool_)


def read_kitti_mots(
    *, root: str, sequences: Mapping[str, Sequence[int]], size: Size, smoothing: int
) -> LabelSet:
    """Read the masks as label videos. Those in neither list of `sequences` are held out."""
    check_side(size, "data.size")
    files = _find_files(existing_folder(root))
    train, validation = sequences["train"], sequences["validation"]
    if both := set(train) & set(validation):
        raise InputError(f"data.sequences has video {min(both)} in both train and validation.")
    if missing := {*train, *validation} - set(files):
        raise InputError(f"data.sequences names video {min(missing)}, which {root} lacks.")
    held_out = [number for number in files if number not in (*train, *validation)]
    roles = {"train": train, "validation": validation, "held_out": held_out}
    videos = {
        role: [_video(files[number], size, smoothing) for number in numbers]
        for role, numbers in roles.items()
    }
    return LabelSet(classes=CLASSES, videos=videos, files=list(files.values()))


def _find_files(root: Path) -> dict[int, Path]:
    folder = find_entry(root, _FOLDER) or root
    texts = (path for path in entries(folder) if path.suffix.lower() == ".txt")
    if not (files := {int(path.stem): path for path in texts if path.stem.isdecimal()}):
        raise InputError(f"data.root: {root} holds no {_FOLDER}/0000.txt, nor any like it.")
    return files


def _video(path: Path, size: Size, smoothing: int) -> Video[Labels]:
    frames = _read_masks(path)
    stored_size = next(iter(frames.values()))[0].size

    def read(number: int) -> Labels:
        labels = np.zeros(stored_size, np.uint8, order="F")  # As the masks are.
        # An object counts where it overlaps an ignored region, whatever the order of rows.
        for mask in sorted(frames.get(number, []), key=lambda each: each.label != UNLABELLED):
            labels[mask.pixels()] = mask.label
        return smooth(resize(labels, size), smoothing)

    return Video(path.stem, range(max(frames) + 1), read)


def _read_masks(path: Path) -> dict[int, list[_Mask]]:
    """The masks of each frame. A frame with no row is empty."""
    frames, first = defaultdict(list), None
    for line_number, line in enumerate(read_text(path).splitlines(), start=1):
        if not (fields := line.split()):
            continue
        source = f"{path}, line {line_number}"
        if len(fields) != 6 or not all(map(str.isdecimal, fields[:5])):
            raise InputError(f"{source} is not a row of: frame id class height width mask.")
        frame, _, class_id, rows, columns = map(int, fields[:5])
        if class_id not in _LABELS:
            raise InputError(f"{source}: class {class_id} is none of 1, 2 and 10.")
        mask = _Mask(_LABELS[class_id], (rows, columns), fields[5].encode(), source)
        if first is None:
            check_side((first := mask).size, source)
        check_size(mask.size, source, first.size, first.source)
        frames[frame].append(mask)
    if not frames:
        raise InputError(f"{path} is empty, so it tells neither its frames nor their size.")
    return frames
