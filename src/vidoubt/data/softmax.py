"""Another network's softmax output: MetaSeg's HDF5 files, or one `.npy` a frame."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from vidoubt.arrays import MAX_CLASSES, Probs
from vidoubt.data.classes import IdTable, class_names
from vidoubt.data.files import FrameFiles, all_files, existing_folder, find_videos, number_frames
from vidoubt.data.images import image_size
from vidoubt.data.labels import check_size
from vidoubt.data.limits import MAX_SIDE, check_side
from vidoubt.data.png import read_ids
from vidoubt.data.problems import try_all
from vidoubt.data.records import Prediction, SoftmaxSet, Video
from vidoubt.errors import InputError

_EXTENSION = re.compile(r"\.[a-zA-Z]\w*$")
_HDF5 = (".hdf5", ".h5")

Unlabelled = tuple[Probs, Path]
Shape = tuple[int, ...]
Truth = tuple[np.ndarray, Path]
"""True ids, and the file that holds them."""


def read_metaseg(
    *, root: str, classes: int | Sequence[str] | None, ignore: Collection[int], class_axis: int
) -> SoftmaxSet:
    def truth(path: Path) -> Truth:
        with _reading(path), h5py.File(path) as file:
            stored = file["ground_truths"]
            if stored.shape[:-2] not in ((), (1,)) or stored.ndim < 2:
                raise InputError(
                    f"{path}: ground_truths has shape {stored.shape}, not one frame's."
                )
            check_side(stored.shape[-2:], path)
            return stored[()].reshape(stored.shape[-2:]), path

    found = _metaseg_videos(find_videos(existing_folder(root), _HDF5))
    return _softmax_set(found, truth, classes, ignore, class_axis, all_files(found))


def read_npy(
    *,
    root: str,
    labels: str | None,
    classes: int | Sequence[str] | None,
    ignore: Collection[int],
    class_axis: int,
) -> SoftmaxSet:
    """Label PNGs lie beside the arrays, or in the same subfolders of `labels`."""
    folder = existing_folder(root)
    label_folder = existing_folder(labels, "data.labels") if labels else folder
    found, label_files = find_videos(folder, [".npy"]), find_videos(label_folder, [".png"])
    if len(found) == len(label_files) == 1:
        label_files = dict(zip(found, label_files.values(), strict=True))
    places = {path: (name, n) for name, frames in found.items() for n, path in frames.items()}

    def find_label(path: Path) -> Path:
        name, number = places[path]
        if number not in label_files.get(name, {}):
            raise InputError(f"{path} has no label PNG numbered {number} in {label_folder}.")
        return label_files[name][number]

    label_of = try_all(find_label, places)

    def truth(path: Path) -> Truth:
        check_side(image_size(label := label_of[path]), label)
        return read_ids(label), label

    return _softmax_set(found, truth, classes, ignore, class_axis, [*label_of, *label_of.values()])


def read_unlabelled(root: Path, shapes: Collection[tuple[int, ...]]) -> list[Video[Unlabelled]]:
    """Either layout, without truth. The classes are last if that gives one of `shapes`."""

    def load(path: Path) -> Unlabelled:
        probs = _read_probs(path)
        turned = np.moveaxis(probs, 2, 0)
        is_last = turned.shape in shapes and (probs.shape not in shapes or _is_hdf5(path))
        return turned if is_last else probs, path

    def video(name: str, frames: FrameFiles) -> Video[Unlabelled]:
        return Video(name, list(frames), lambda number: load(frames[number]))

    found = find_videos(existing_folder(root, "The softmax folder"), [".npy", *_HDF5])
    if all(map(_is_hdf5, all_files(found))):
        found = _metaseg_videos(found)
    return [video(*each) for each in found.items()]


def _is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in _HDF5


@contextmanager
def _open_probs(path: Path) -> Iterator[np.ndarray]:
    """An array of which only the header has been read."""
    with _reading(path):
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


def _softmax_set(
    found: dict[str, FrameFiles],
    truth: Callable[[Path], Truth],
    classes: int | Sequence[str] | None,
    ignore: Collection[int],
    class_axis: int,
    files: Sequence[Path],
) -> SoftmaxSet:
    first = all_files(found)[0]
    with _open_probs(first) as stored:
        shape = _frame_shape(stored.shape, first)
    _check_axes(shape, class_axis, first, truth(first))
    if (count := shape[class_axis]) > MAX_CLASSES:
        raise InputError(f"{first} has {count} classes, above the limit of {MAX_CLASSES}.")
    names = class_names(count if classes is None else classes)
    table = IdTable(classes=len(names), ignore=ignore)

    def video(name: str, frames: FrameFiles) -> Video[Prediction]:
        def read(number: int) -> Prediction:
            probs, true = _read_probs(frames[number]), truth(frames[number])
            _check_axes(probs.shape, class_axis, frames[number], true)
            probs = np.moveaxis(probs, class_axis, 0)
            if len(probs) != len(names):
                raise InputError(
                    f"{frames[number]} has {len(probs)} classes, not the {len(names)} of "
                    f"{'the first file' if classes is None else 'data.classes'}."
                )
            return Prediction(probs, table.apply(*true), str(frames[number]))

        return Video(name, list(frames), read)

    return SoftmaxSet(classes=names, videos=[video(*each) for each in found.items()], files=files)


def _check_axes(shape: Shape, class_axis: int, path: Path, truth: Truth) -> None:
    ids, label_path = truth
    sizes = [shape[:axis] + shape[axis + 1 :] for axis in range(3)]
    if ids.shape in sizes and ids.shape != sizes[class_axis]:
        axis = sizes.index(ids.shape)
        raise InputError(
            f"{path} has shape {shape}, with the classes on axis {axis} rather than "
            f"{class_axis}. Set data.class_axis={axis}."
        )
    check_size(sizes[class_axis], path, ids.shape, f"its ground truth in {label_path}")


def _metaseg_videos(folders: dict[str, FrameFiles]) -> dict[str, FrameFiles]:
    pictures = try_all(_picture_name, all_files(folders))
    return {
        video: numbered
        for name, frames in folders.items()
        for video, numbered in _by_picture(name, frames, pictures).items()
    }


def _by_picture(name: str, frames: FrameFiles, known: dict[Path, str]) -> dict[str, FrameFiles]:
    """MetaSeg numbers a whole data set through; only the pictures' names show videos and gaps."""
    pictures = {path: known[path] for path in frames.values()}
    names = set(pictures.values())
    if len(names) == 1 or not any(char.isdigit() for each in names for char in each):
        return {name: frames}
    videos = number_frames(pictures)
    return {f"{name}/{prefix}" if len(videos) > 1 else name: videos[prefix] for prefix in videos}


def _picture_name(path: Path) -> str:
    """Every job of a sweep opens the data set, but only the first opens each file."""
    status = path.stat()
    return _stored_name(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@cache
def _stored_name(path: Path, version: tuple[int, ...]) -> str:
    with _reading(path), h5py.File(path) as file:
        stored = np.ravel(file["file_names"][()])[0] if "file_names" in file else ""
    return _EXTENSION.sub("", os.fsdecode(stored))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
