"""Another network's softmax output: MetaSeg's HDF5 files, or one `.npy` a frame."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from vidoubt.arrays import Probs
from vidoubt.data.classes import IdTable, class_names
from vidoubt.data.files import FrameFiles, all_files, existing_folder, find_videos, number_frames
from vidoubt.data.labels import check_size
from vidoubt.data.png import read_ids
from vidoubt.data.records import Prediction, SoftmaxSet, Video
from vidoubt.errors import InputError

_EXTENSION = re.compile(r"\.[a-zA-Z]\w*$")
_HDF5 = (".hdf5", ".h5")

Unlabelled = tuple[Probs, Path]
Loader = Callable[[Path], tuple[np.ndarray, np.ndarray, Path]]
"""From a softmax file to its probabilities, its true ids, and the file that holds those."""


def read_metaseg(
    *, root: str, classes: int | Sequence[str] | None, ignore: Collection[int], class_axis: int
) -> SoftmaxSet:
    def load(path: Path) -> tuple[np.ndarray, np.ndarray, Path]:
        with _reading(path), h5py.File(path) as file:
            ids = file["ground_truths"][()]
            return file["probabilities"][()], ids[0] if ids.shape[:-2] == (1,) else ids, path

    found = _metaseg_videos(find_videos(existing_folder(root), _HDF5))
    return _softmax_set(found, load, classes, ignore, class_axis, all_files(found))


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
    label_of = {}
    for name, frames in found.items():
        for number, path in frames.items():
            if number not in label_files.get(name, {}):
                raise InputError(f"{path} has no label PNG numbered {number} in {label_folder}.")
            label_of[path] = label_files[name][number]

    def load(path: Path) -> tuple[np.ndarray, np.ndarray, Path]:
        with _reading(path):
            probs = np.load(path)
        return probs, read_ids(label_of[path]), label_of[path]

    return _softmax_set(found, load, classes, ignore, class_axis, [*label_of, *label_of.values()])


def read_unlabelled(root: Path, shapes: Collection[tuple[int, ...]]) -> list[Video[Unlabelled]]:
    """Either layout, without truth. The classes are last if that gives one of `shapes`."""

    def load(path: Path) -> Unlabelled:
        with _reading(path):
            probs = _metaseg_probs(path) if _is_hdf5(path) else np.load(path)
        probs = _one_frame(probs, path)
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


def _metaseg_probs(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return file["probabilities"][()]


def _softmax_set(
    found: dict[str, FrameFiles],
    load: Loader,
    classes: int | Sequence[str] | None,
    ignore: Collection[int],
    class_axis: int,
    files: Sequence[Path],
) -> SoftmaxSet:
    def load_checked(path: Path) -> tuple[Probs, np.ndarray, Path]:
        probs, ids, label_path = load(path)
        return _classes_first(probs, class_axis, ids.shape, path, label_path), ids, label_path

    count = len(load_checked(all_files(found)[0])[0])
    names = class_names(count if classes is None else classes)
    table = IdTable(classes=len(names), ignore=ignore)

    def video(name: str, frames: FrameFiles) -> Video[Prediction]:
        def read(number: int) -> Prediction:
            probs, ids, label_path = load_checked(frames[number])
            if len(probs) != len(names):
                raise InputError(
                    f"{frames[number]} has {len(probs)} classes, not the {len(names)} of "
                    f"{'the first file' if classes is None else 'data.classes'}."
                )
            return Prediction(probs, table.apply(ids, label_path), str(frames[number]))

        return Video(name, list(frames), read)

    return SoftmaxSet(classes=names, videos=[video(*each) for each in found.items()], files=files)


def _classes_first(
    probs: np.ndarray, class_axis: int, size: tuple[int, ...], path: Path, label_path: Path
) -> Probs:
    probs = _one_frame(probs, path)
    views = [np.moveaxis(probs, axis, 0) for axis in range(3)]
    fitting = [axis for axis, view in enumerate(views) if view.shape[1:] == size]
    if fitting and class_axis % 3 not in fitting:
        raise InputError(
            f"{path} has shape {probs.shape}, with the classes on axis {fitting[0]} rather than "
            f"{class_axis}. Set data.class_axis={fitting[0]}."
        )
    check_size(views[class_axis].shape[1:], path, size, f"its ground truth in {label_path}")
    return views[class_axis]


def _one_frame(probs: np.ndarray, path: Path) -> np.ndarray:
    if probs.ndim == 4 and len(probs) == 1:
        probs = probs[0]
    if probs.ndim != 3:
        raise InputError(f"{path} has shape {probs.shape}, not three axes of one frame.")
    return probs


def _metaseg_videos(folders: dict[str, FrameFiles]) -> dict[str, FrameFiles]:
    return {
        video: numbered
        for name, frames in folders.items()
        for video, numbered in _by_picture(name, frames).items()
    }


def _by_picture(name: str, frames: FrameFiles) -> dict[str, FrameFiles]:
    """MetaSeg numbers a whole data set through; only the pictures' names show videos and gaps."""
    pictures = {}
    for path in frames.values():
        with _reading(path), h5py.File(path) as file:
            stored = np.ravel(file["file_names"][()])[0] if "file_names" in file else ""
        pictures[path] = _EXTENSION.sub("", os.fsdecode(stored))
    names = set(pictures.values())
    if len(names) == 1 or not any(char.isdigit() for each in names for char in each):
        return {name: frames}
    videos = number_frames(pictures)
    return {f"{name}/{prefix}" if len(videos) > 1 else name: videos[prefix] for prefix in videos}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
