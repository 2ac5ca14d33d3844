"""Another network's softmax output: MetaSeg's HDF5 files, or one `.npy` a frame."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Literal

import h5py
import numpy as np

from vidoubt.arrays import MAX_CLASSES, Probs
from vidoubt.bounds import MAX_SIDE
from vidoubt.data.classes import IdTable, class_names
from vidoubt.data.files import (
    FrameFiles,
    Names,
    StillFiles,
    all_files,
    existing_folder,
    find_folders,
    find_videos,
    group_videos,
    reading,
)
from vidoubt.data.folder import read_ids
from vidoubt.data.images import image_size
from vidoubt.data.plausibility import (
    DeferredCheck,
    Tally,
    check_classes,
    check_numbering,
    labels_in,
    look_twice,
    spread_out,
)
from vidoubt.data.records import Prediction, SoftmaxSet, Video, check_side, check_size
from vidoubt.data.schema import (
    ClassCount,
    ClassNames,
    IdMapping,
    IgnoredIds,
    Location,
    Stills,
)
from vidoubt.errors import InputError, try_all

_EXTENSION = re.compile(r"\.[a-zA-Z]\w*$")
_DIGIT = re.compile(r"\d")
_HDF5 = (".hdf5", ".h5")
_IMAGE_KEYS = ("file_names", "image_path")  # Versions of MetaSeg differ.
_FEW_FRAMES, _MANY_FRAMES = 8, 48  # frames
_SAMPLES_A_SIDE = 64

ClassAxis = Literal[0, 1, 2, -1]
Unlabelled = tuple[Probs, Path]
Shape = tuple[int, ...]
Target = tuple[np.ndarray, Path]
"""A frame's label ids, and the file that holds them."""


def read_metaseg(
    *,
    root: Location,
    classes: ClassCount | ClassNames | None,
    ignore: IgnoredIds,
    class_axis: ClassAxis,
    mapping: IdMapping | None = None,
    check_ids: bool = True,
    stills: Stills = None,
) -> SoftmaxSet:
    """Read `data=metaseg`. conf/data/metaseg.yaml describes the arguments."""
    folder = existing_folder(root)
    found = group_videos(folder, _by_image(find_folders(folder, _HDF5)), stills)
    frames = _Frames(found, _hdf5_target, classes, ignore, mapping, class_axis)
    return SoftmaxSet(classes=frames.names, videos=frames.videos(check_ids), files=all_files(found))


def read_npy(
    *,
    root: Location,
    labels: Location | None,
    classes: ClassCount | ClassNames | None,
    ignore: IgnoredIds,
    class_axis: ClassAxis,
    mapping: IdMapping | None = None,
    check_ids: bool = True,
    stills: Stills = None,
) -> SoftmaxSet:
    """Read `data=npy`. Label PNGs lie beside the arrays, or in the same subfolders of `labels`."""
    folder = existing_folder(root)
    label_folder = existing_folder(labels, "data.labels") if labels else folder
    arrays = find_folders(folder, [".npy"])
    # Stills too are paired by their numbers: pairing by order would hide a missing file.
    numbered, label_files = group_videos(folder, arrays, False), find_videos(label_folder, [".png"])
    if len(numbered) == len(label_files) == 1:
        label_files = dict(zip(numbered, label_files.values(), strict=True))
    places = {path: (name, n) for name, frames in numbered.items() for n, path in frames.items()}

    def find_label(path: Path) -> Path:
        name, number = places[path]
        if number not in label_files.get(name, {}):
            raise InputError(f"{path} has no label PNG numbered {number} in {label_folder}.")
        return label_files[name][number]

    label_of = try_all(find_label, places)
    found, files = group_videos(folder, arrays, stills), [*label_of, *label_of.values()]
    frames = _Frames(found, partial(_png_target, label_of), classes, ignore, mapping, class_axis)
    return SoftmaxSet(classes=frames.names, videos=frames.videos(check_ids), files=files)


def read_unlabelled(root: Path, shapes: Collection[tuple[int, ...]]) -> list[Video[Unlabelled]]:
    """Read either layout without targets. The class axis is last if that gives one of `shapes`."""

    def load(path: Path) -> Unlabelled:
        probs = _read_probs(path)
        turned = np.moveaxis(probs, 2, 0)
        is_last = turned.shape in shapes and (probs.shape not in shapes or _is_hdf5(path))
        return turned if is_last else probs, path

    folder = existing_folder(root, "The softmax folder")
    folders = find_folders(folder, [".npy", *_HDF5])
    if all(_is_hdf5(path) for names in folders.values() for path in names):
        folders = _by_image(folders)
    return [_video(*each, load) for each in group_videos(folder, folders, None).items()]


def _video[Frame](name: str, frames: FrameFiles, load: Callable[[Path], Frame]) -> Video[Frame]:
    is_stills = isinstance(frames, StillFiles)
    return Video(name, list(frames), partial(_load_frame, load, frames), is_stills)


def _load_frame[Frame](load: Callable[[Path], Frame], frames: FrameFiles, number: int) -> Frame:
    return load(frames[number])


def _hdf5_target(path: Path) -> Target:
    with reading(path), h5py.File(path) as file:
        stored = file["ground_truths"]
        if stored.shape[:-2] not in ((), (1,)) or stored.ndim < 2:
            raise InputError(f"{path}: ground_truths has shape {stored.shape}, not one frame's.")
        check_side(stored.shape[-2:], path)
        return stored[()].reshape(stored.shape[-2:]), path


def _png_target(label_of: Mapping[Path, Path], path: Path) -> Target:
    check_side(image_size(label := label_of[path]), label)
    return read_ids(label), label


def _is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in _HDF5


@contextmanager
def _open_probs(path: Path) -> Iterator[np.ndarray]:
    """Open the array, reading only its header."""
    with reading(path):
        if _is_hdf5(path):
            with h5py.File(path) as file:
                yield file["probabilities"]
        else:
            yield np.lib.format.open_memmap(path, "r")


def _frame_shape(shape: Shape, path: Path) -> Shape:
    shape = shape[1:] if len(shape) == 4 and shape[0] == 1 else shape
    if len(shape) != 3:
        raise InputError(f"{path} has shape {shape}, not three axes of one frame.")
    if min(shape) > MAX_CLASSES or max(shape) > MAX_SIDE:
        raise InputError(
            f"{path} has shape {shape}. The limits are {MAX_CLASSES} classes and {MAX_SIDE} "
            "pixels a side. Save it smaller."
        )
    return shape


def _read_probs(path: Path) -> np.ndarray:
    with _open_probs(path) as stored:
        shape = _frame_shape(stored.shape, path)
        return np.array(stored).reshape(shape)


class _Frames:
    """Softmax files with their targets, and the checks that the two belong together."""

    def __init__(
        self,
        found: dict[str, FrameFiles],
        target: Callable[[Path], Target],
        classes: int | Sequence[str] | None,
        ignore: Collection[int],
        mapping: IdMapping | None,
        class_axis: int,
    ) -> None:
        first = all_files(found)[0]
        with _open_probs(first) as stored:
            shape = _frame_shape(stored.shape, first)
        _check_axes(shape, class_axis, first, target(first))
        if (count := shape[class_axis]) > MAX_CLASSES:
            raise InputError(f"{first} has {count} classes, above the limit of {MAX_CLASSES}.")
        self.names = class_names(count if classes is None else classes)
        self._counted_by = "the first file" if classes is None else "data.classes"
        self._table = IdTable(classes=len(self.names), ignore=ignore, mapping=mapping)
        self._found, self._target, self._class_axis = found, target, class_axis

    def videos(self, check_ids: bool) -> list[Video[Prediction]]:
        deferred = DeferredCheck(partial(self._check, check_ids))
        return [deferred.guard(_video(*each, self._prediction)) for each in self._found.items()]

    def _check(self, check_ids: bool) -> None:
        if check_ids:
            look_twice(self._check_ids, _FEW_FRAMES, _MANY_FRAMES)
        look_twice(self._check_classes, 1, max(map(len, self._found.values())))

    def _prediction(self, path: Path) -> Prediction:
        probs, target = self._read(path)
        return Prediction(probs, self._table.apply(*target), str(path))

    def _read(self, path: Path) -> tuple[Probs, Target]:
        probs, target = _read_probs(path), self._target(path)
        _check_axes(probs.shape, self._class_axis, path, target)
        probs = np.moveaxis(probs, self._class_axis, 0)
        if len(probs) != len(self.names):
            raise InputError(
                f"{path} has {len(probs)} classes, not the {len(self.names)} of {self._counted_by}."
            )
        return probs, target

    def _check_classes(self, count: int) -> None:
        """Refuse labels that hold only one class, judging by `count` frames of each video."""
        tallies = []
        for name, frames in self._found.items():
            seen: set[int] = set()
            for path in spread_out(list(frames.values()), count):
                try:
                    seen |= labels_in(self._table.apply(*self._target(path)))
                except InputError:
                    return  # A faulty file is reported when its turn comes.
            tallies.append(Tally("held_out", name, seen))
        check_classes(tallies, self.names)

    def _check_ids(self, count: int) -> None:
        """Refuse shifted or swapped ids, judging by a grid of pixels in `count` frames."""
        pixels: Counter[tuple[int, int]] = Counter()
        for path in spread_out(all_files(self._found), count):
            with suppress(InputError):  # A faulty file is reported when its turn comes.
                probs, (ids, _) = self._read(path)
                grid = slice(None, None, max(1, min(ids.shape) // _SAMPLES_A_SIDE))
                true, predicted = ids[grid, grid].astype(int), probs[:, grid, grid].argmax(0)
                pixels.update(zip(true.ravel().tolist(), predicted.ravel().tolist(), strict=True))
        check_numbering(pixels, self._table)


def _check_axes(shape: Shape, class_axis: int, path: Path, target: Target) -> None:
    ids, label_path = target
    sizes = [shape[:axis] + shape[axis + 1 :] for axis in range(3)]
    if ids.shape in sizes and ids.shape != sizes[class_axis]:
        axis = sizes.index(ids.shape)
        raise InputError(
            f"{path} has shape {shape}, with the classes on axis {axis} rather than "
            f"{class_axis}. Set data.class_axis={axis}."
        )
    check_size(sizes[class_axis], path, ids.shape, f"its ground truth in {label_path}")


def _by_image(folders: Mapping[Path, Names]) -> dict[Path, Names]:
    """Name each file for its source image: MetaSeg's own numbers show neither videos nor gaps."""
    known = try_all(_image_name, [path for stems in folders.values() for path in stems])

    def best_names(stems: Names) -> Names:
        images = {known[path] for path in stems}
        # A folder that all lie in is left out of the videos' names.
        is_flat = len({each.rpartition("/")[0] for each in images}) == 1
        names = {path: known[path].rpartition("/")[2] if is_flat else known[path] for path in stems}
        return names if len(images) > 1 and any(map(_DIGIT.search, names.values())) else stems

    return {folder: best_names(stems) for folder, stems in folders.items()}


def _image_name(path: Path) -> str:
    """The source image's name in a file. Cached, as every job of a sweep opens the dataset."""
    status = path.stat()
    return _stored_name(
        path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )


@cache
def _stored_name(path: Path, version: tuple[int, ...]) -> str:
    with reading(path), h5py.File(path) as file:
        keys = [key for key in _IMAGE_KEYS if key in file]
        stored = np.ravel(file[keys[0]][()])[0] if keys else ""
    return _EXTENSION.sub("", os.fsdecode(stored)).replace("\\", "/")
