"""KITTI MOTS: `instances_txt/0000.txt`, with a run-length mask for each object in each frame."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, Size
from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.data.files import ENCODING, entries, existing_folder, find_entry, reading
from vidoubt.data.images import check_stored_size
from vidoubt.data.labels import check_smoothing, nearest_places, smooth
from vidoubt.data.records import SPLITS, LabelSet, Video, check_size
from vidoubt.data.schema import (
    BySplit,
    Location,
    Numeral,
    as_dict,
)
from vidoubt.errors import InputError, try_all

CLASSES = ("background", "car", "pedestrian")

_FOLDER = "instances_txt"
_LABELS = {1: 1, 2: 2, 10: UNLABELLED}
_MAX_FRAMES = 100_000
# The mask may begin with a semicolon, so only one can stand before it.
_NUMBERS = re.compile(r"(\d+)[\s,;]+" * 4 + r"(\d+)(?:;\s*|[\s,]+)")

# In the run-length text: a digit's value bits, its sign bit, and the bit for one more digit.
_BITS = 5
_SIGN, _CONTINUES = 16, 32
_MAX_DIGITS = 7


def read_kitti_mots(
    *,
    root: Location,
    sequences: BySplit[list[Natural | Numeral] | None],
    size: FrameSize,
    smoothing: Count,
) -> LabelSet:
    """Read `data=kitti_mots` as label videos. `sequences` lists each split's videos by number."""
    check_smoothing(smoothing)
    files = _find_files(existing_folder(root))
    splits = _assign_splits(sequences, files)
    used = [files[number] for numbers in splits.values() for number in numbers]
    video_of = try_all(partial(_video, size=(size[0], size[1]), smoothing=smoothing), used)
    videos = {split: [video_of[files[number]] for number in splits[split]] for split in SPLITS}
    return LabelSet(classes=CLASSES, videos=videos, files=sorted(used))


def _find_files(root: Path) -> dict[int, Path]:
    files: dict[int, Path] = {}
    for path in entries(find_entry(root, _FOLDER) or root):
        is_video = path.suffix.lower() == ".txt" and path.stem.isdecimal()
        if is_video and (twin := files.setdefault(int(path.stem), path)) != path:
            raise InputError(f"{twin} and {path} are both video {int(path.stem)}.")
    if not files:
        raise InputError(f"data.root: {root} holds no {_FOLDER}/0000.txt, nor any like it.")
    return files


def _assign_splits(
    sequences: BySplit[list[int | str] | None], found: Collection[int]
) -> dict[str, list[int]]:
    """Without a list of its own, `held_out` takes the videos that are left."""
    splits = {
        split: [int(number) for number in as_dict(sequences).get(split) or []] for split in SPLITS
    }
    listed = [number for numbers in splits.values() for number in numbers]
    for number in listed:
        if listed.count(number) > 1:
            raise InputError(f"data.sequences names video {number} twice.")
        if number not in found:
            raise InputError(f"data.sequences names video {number}, which data.root lacks.")
    if sequences.get("held_out") is None:
        splits["held_out"] = sorted(set(found) - set(listed))
    return splits


def _video(path: Path, size: Size, smoothing: int) -> Video[Labels]:
    if not (masks := list(_read_masks(path))):
        raise InputError(f"{path} has no row of: frame id class height width mask.")
    first = masks[0]
    check_stored_size(first.size, first.source)
    frames = defaultdict(list)
    # An object counts where it overlaps an ignored region, whatever the order of rows.
    for mask in sorted(masks, key=lambda each: each.label != UNLABELLED):
        check_size(mask.size, mask.source, first.size, first.source)
        frames[mask.frame].append(mask)
    read = partial(_labels, frames, first.size, size, smoothing)
    return Video(path.stem, range(max(frames) + 1), read)


def _labels(
    frames: Mapping[int, Sequence[_Mask]], stored: Size, size: Size, smoothing: int, number: int
) -> Labels:
    pixels, layout = _kept_pixels(stored, size)
    labels = np.zeros(len(pixels), np.uint8)
    for mask in frames.get(number, []):
        labels[mask.covers(pixels)] = mask.label
    return smooth(labels.take(layout), smoothing)


@cache
def _kept_pixels(stored: Size, size: Size) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The stored pixels that resizing keeps, counted down the columns, and where each goes."""
    rows, columns = map(nearest_places, stored, size, strict=True)
    pixels, layout = np.unique(rows[:, None] + stored[0] * columns, return_inverse=True)
    return pixels, layout


class _Mask(NamedTuple):
    frame: int
    label: int
    size: Size
    text: str
    source: str

    def covers(self, pixels: NDArray[np.intp]) -> NDArray[np.bool_]:
        try:
            lengths = run_lengths(self.text)
        except ValueError as error:
            raise InputError(f"{self.source}: the mask {error}.") from error
        if (area := lengths.sum()) != self.size[0] * self.size[1]:
            size = "{}x{}".format(*self.size)
            raise InputError(f"{self.source}: the mask's {area} pixels do not make up {size}.")
        return is_inside(lengths, pixels)


def _read_masks(path: Path) -> Iterator[_Mask]:
    """Yield each row's mask, undecoded. Comments and titles above the first row are skipped."""
    with reading(path):
        lines = path.read_text(encoding=ENCODING).splitlines()
    has_begun = False
    for line_number, line in enumerate(map(str.strip, lines), start=1):
        has_begun = has_begun or line.lstrip('"-')[:1].isdecimal()
        if not has_begun or not line.strip(",;") or line.startswith("#"):
            continue
        source = f"{path}, line {line_number}"
        if not (row := _NUMBERS.match(line)):
            raise InputError(f"{source} is not a row of: frame id class height width mask.")
        frame, _, class_id, rows, columns = map(int, row.groups())
        if class_id not in _LABELS:
            raise InputError(f"{source}: class {class_id} is none of 1, 2 and 10.")
        if frame >= _MAX_FRAMES:
            raise InputError(f"{source}: frame {frame} is beyond the limit of {_MAX_FRAMES:,}.")
        if not rows * columns:
            raise InputError(f"{source}: a frame of {rows}x{columns} has no pixels.")
        text = line[row.end() :].strip('",')
        yield _Mask(frame, _LABELS[class_id], (rows, columns), text, source)


def run_lengths(text: str) -> NDArray[np.int64]:
    """Decode COCO's run-length text: runs outside and inside the mask in turn, down the columns.

    Each character from "0" to "o" is a digit of a signed number, lowest digit first. From the
    fourth on, a number is the change from the run before last. Raises `ValueError` for other text.
    """
    digits = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    if not len(digits) or digits.min() < 0 or digits.max() >= 2 * _CONTINUES:
        raise ValueError("is not COCO's compressed run-length text")
    if digits[-1] >= _CONTINUES:
        raise ValueError("is cut short")
    lasts = np.flatnonzero(digits < _CONTINUES)
    firsts = np.concatenate([[0], lasts[:-1] + 1])
    places = np.arange(len(digits)) - np.repeat(firsts, lasts - firsts + 1)
    values = digits % _CONTINUES
    values[lasts] -= 2 * (values[lasts] & _SIGN)
    lengths: NDArray[np.int64] = np.add.reduceat(values << _BITS * places, firsts)
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    if places.max() >= _MAX_DIGITS or lengths.min() < 0:
        raise ValueError("has a run of impossible length")
    return lengths


def is_inside(lengths: NDArray[np.int64], pixels: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether the mask covers each of `pixels`, which are rising places in the runs' order."""
    ends = np.searchsorted(pixels, lengths.cumsum())
    return np.repeat(np.arange(len(lengths)) % 2 == 1, np.diff(ends, prepend=0))
