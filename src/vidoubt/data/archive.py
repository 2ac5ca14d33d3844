"""A label set in one HDF5 file, checked and prepared once, from which any frame reads quickly."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from vidoubt.arrays import UNLABELLED, Labels
from vidoubt.data.classes import ClassMerge
from vidoubt.data.hdf5 import StoredArray, open_hdf5
from vidoubt.data.labels import check_size
from vidoubt.data.plausibility import Tally, check_classes, labels_in
from vidoubt.data.records import ROLES, LabelSet, Video
from vidoubt.progress import progress

_FRAMES_AT_ONCE = 32


def write_archive(path: Path, labels: LabelSet) -> None:
    videos = [(role, video) for role in ROLES for video in labels.videos[role]]
    pixels = np.zeros(UNLABELLED + 1, dtype=np.int64)
    frames = (
        (index, position, frame)
        for index, (_, video) in enumerate(videos)
        for position, frame in enumerate(_read_ahead(video))
    )
    total = sum(len(video.numbers) for _, video in videos)
    tallies = [Tally(role, video.name, set()) for role, video in videos]
    firsts: dict[bool, tuple[tuple[int, ...], str]] = {}
    with h5py.File(path, "w") as file:
        for index, position, frame in progress(frames, "Preparing labels", total):
            role, video = videos[index]
            if position == 0:
                first = frame.shape, f"without data.size, {video.name}"
                expected = firsts.setdefault(video.is_stills, first)
                check_size(frame.shape, f"video {video.name}", *expected)
                stored = file.create_dataset(
                    f"frames/{index}",
                    shape=(len(video.numbers), *frame.shape),
                    dtype=np.uint8,
                    chunks=(1, *frame.shape),
                    compression="lzf",
                )
            stored[position] = frame
            tallies[index].labels.update(labels_in(frame))
            if role == "train":
                pixels += np.bincount(frame.ravel(), minlength=len(pixels))
        check_classes(tallies, labels.classes)
        merge = ClassMerge.of_rarest(labels.classes, pixels.tolist(), labels.merge_to)
        file["about"] = json.dumps(
            {
                "merge": vars(merge),
                "things": list(labels.things),
                "videos": [
                    [role, v.name, list(v.numbers), v.is_stills, v.cut_from] for role, v in videos
                ],
            }
        )


@contextmanager
def open_archive(
    path: Path, merge: ClassMerge | None = None
) -> Iterator[tuple[LabelSet, ClassMerge]]:
    """The labels in the classes of a model's `merge`, or else as the training set suggests."""
    with open_hdf5(path) as file:
        about = json.loads(file["about"][()])
        chosen = merge or ClassMerge(**about["merge"])
        videos: dict[str, list[Video[Labels]]] = {role: [] for role in ROLES}
        for index, (role, name, numbers, *kind) in enumerate(about["videos"]):
            reader = _StoredFrames(file[f"frames/{index}"], numbers, chosen)
            videos[role].append(Video(name, numbers, reader, *kind))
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
