"""Store a whole dataset in one HDF5 file, decoded once, so that any frame reads quickly."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, RGBImage
from vidoubt.data.classes import ClassMerge
from vidoubt.data.footage.records import CameraFrame, CameraVideo
from vidoubt.data.plausibility import Tally, check_classes, labels_in
from vidoubt.data.records import SPLITS, LabelSet, Video, check_size
from vidoubt.progress import progress

_FRAMES_AT_ONCE = 32


def open_hdf5(path: Path | str) -> h5py.File:
    """Open a finished file without a lock, as some network file systems have none."""
    return h5py.File(path, locking=False)


class StoredArray:
    """An array in an open file. Unlike h5py's it can be pickled: the copy opens the file again."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset

    def __getitem__(self, index: int) -> NDArray:
        return self._dataset[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._dataset.file.filename, self._dataset.name)


def _reopen(path: str, name: str) -> StoredArray:
    return StoredArray(open_hdf5(path)[name])


def write_archive(path: Path, labels: LabelSet) -> None:
    """Read, check and store every frame, and choose which rare classes to merge."""
    videos = [(split, video) for split in SPLITS for video in labels.videos[split]]
    pixels = np.zeros(UNLABELLED + 1, dtype=np.int64)
    frames = (
        (index, position, frame)
        for index, (_, video) in enumerate(videos)
        for position, frame in enumerate(_read_ahead(video))
    )
    total = sum(len(video.numbers) for _, video in videos)
    tallies = [Tally(split, video.name, set()) for split, video in videos]
    firsts: dict[bool, tuple[tuple[int, ...], str]] = {}
    with h5py.File(path, "w") as file:
        for index, position, frame in progress(frames, "Preparing labels", total):
            split, video = videos[index]
            if position == 0:
                first = frame.shape, f"without data.size, {video.name}"
                expected = firsts.setdefault(video.is_stills, first)
                check_size(frame.shape, f"video {video.name}", *expected)
                stored = file.create_dataset(
                    f"frames/{index}",
                    shape=(len(video.numbers), *frame.shape),
                    dtype=np.uint8,
                    chunks=(1, *frame.shape),
                    compression=1,  # gzip, which unlike LZF gives the same bytes each time
                )
            stored[position] = frame
            tallies[index].labels.update(labels_in(frame))
            if split == "train":
                pixels += np.bincount(frame.ravel(), minlength=len(pixels))
        check_classes(tallies, labels.classes)
        merge = ClassMerge.of_rarest(labels.classes, pixels.tolist(), labels.merge_to)
        file["about"] = json.dumps(
            {
                "merge": vars(merge),
                "things": list(labels.things),
                "videos": [
                    [split, v.name, list(v.numbers), v.is_stills, v.cut_from] for split, v in videos
                ],
            }
        )


@contextmanager
def open_archive(
    path: Path, merge: ClassMerge | None = None
) -> Iterator[tuple[LabelSet, ClassMerge]]:
    """Open stored labels, in the classes of a model's `merge` or else of the stored one."""
    with open_hdf5(path) as file:
        about = json.loads(file["about"][()])
        chosen = merge or ClassMerge(**about["merge"])
        videos: dict[str, list[Video[Labels]]] = {split: [] for split in SPLITS}
        for index, (split, name, numbers, *kind) in enumerate(about["videos"]):
            reader = _StoredFrames(file[f"frames/{index}"], numbers, chosen)
            videos[split].append(Video(name, numbers, reader, *kind))
        things = [chosen.targets[thing] for thing in about["things"]]
        yield LabelSet(classes=chosen.names, videos=videos, things=things), chosen


class _StoredFrames:
    def __init__(self, frames: h5py.Dataset, numbers: list[int], merge: ClassMerge) -> None:
        self._frames, self._merge = StoredArray(frames), merge
        self._position = {number: position for position, number in enumerate(numbers)}

    def __call__(self, number: int) -> Labels:
        return self._merge.apply(self._frames[self._position[number]])


def _read_ahead(video: Video[Labels]) -> Iterator[Labels]:
    with ThreadPoolExecutor() as threads:
        for start in range(0, len(video.numbers), _FRAMES_AT_ONCE):
            yield from threads.map(video.read, video.numbers[start : start + _FRAMES_AT_ONCE])


def write_camera_archive(path: Path, videos: Mapping[str, Sequence[CameraVideo]]) -> None:
    """Store labelled videos, given by split. Thermal frames take one channel."""
    # Read first, so that a fault in the last label file shows before any decoding.
    tables = {split: [video.targets for video in each] for split, each in videos.items()}
    with h5py.File(path, "w") as file:
        for split, each in videos.items():
            groups = file.create_group(split, track_order=True)
            for index, video in enumerate(progress(each, "Decoding", len(each))):
                _write_video(groups.create_group(str(index)), video, tables[split][index])


@contextmanager
def open_camera_archive(path: Path) -> Iterator[dict[str, list[CameraVideo]]]:
    with open_hdf5(path) as file:
        yield {
            split: [_open_video(video) for video in group.values()] for split, group in file.items()
        }


def _write_video(group: h5py.Group, video: CameraVideo, targets: pd.DataFrame | None) -> None:
    assert targets is not None
    group.attrs.update(name=video.name, fps=video.fps)
    group["numbers"] = np.array(video.numbers)
    group["targets"] = targets[targets["frame"].isin(video.numbers)].to_records(index=False)
    frames = group.create_group("frames")
    for index, number in enumerate(video.numbers):
        for modality, image in video.read(number).items():
            stored = image[..., 0] if modality == "thermal" else image
            shape = (len(video.numbers), *stored.shape)
            frames.require_dataset(modality, shape, np.uint8)[index] = stored
    if video.read_flow:
        flows = group.create_dataset("flow", frames["rgb"].shape, np.uint8)
        places = {number: index for index, number in enumerate(video.numbers)}
        for number in (number for run in video.runs() for number in run[:-1]):
            flows[places[number]] = video.read_flow(number)


def _open_video(group: h5py.Group) -> CameraVideo:
    stored, targets = _StoredVideo(group), pd.DataFrame(group["targets"][:])
    return CameraVideo(
        group.attrs["name"],
        list(stored.places),
        stored.frame,
        fps=group.attrs["fps"],
        read_targets=targets.copy,
        read_flow=stored.flow if "flow" in group else None,
    )


class _StoredVideo:
    def __init__(self, group: h5py.Group) -> None:
        self.places = {number: index for index, number in enumerate(group["numbers"][:].tolist())}
        self._frames = {modality: StoredArray(each) for modality, each in group["frames"].items()}
        if "flow" in group:
            self._flows = StoredArray(group["flow"])

    def frame(self, number: int) -> CameraFrame:
        place = self.places[number]
        return {modality: _coloured(each[place]) for modality, each in self._frames.items()}

    def flow(self, number: int) -> RGBImage:
        return self._flows[self.places[number]]


def _coloured(stored: RGBImage) -> RGBImage:
    if stored.ndim == 3:
        return stored
    return np.asarray(cv2.cvtColor(stored, cv2.COLOR_GRAY2RGB), np.uint8)
