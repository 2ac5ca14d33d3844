"""Decoded frames and their boxes in one file, for training's random access."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import h5py
import numpy as np
import pandas as pd

from vidoubt.arrays import Picture
from vidoubt.data.footage.records import Recording, Shot
from vidoubt.data.hdf5 import StoredArray, open_hdf5
from vidoubt.progress import progress


def write_footage(path: Path, videos: Mapping[str, Sequence[Recording]]) -> None:
    """`videos` are by role, and labelled. Thermal frames take one channel."""
    # Read first, so that a fault in the last label file shows before any decoding.
    truths = {role: [video.truth for video in each] for role, each in videos.items()}
    with h5py.File(path, "w") as file:
        for role, recordings in videos.items():
            groups = file.create_group(role, track_order=True)
            for index, video in enumerate(progress(recordings, "Decoding", len(recordings))):
                _write(groups.create_group(str(index)), video, truths[role][index])


@contextmanager
def open_footage(path: Path) -> Iterator[dict[str, list[Recording]]]:
    with open_hdf5(path) as file:
        yield {role: [_open(video) for video in group.values()] for role, group in file.items()}


def _write(group: h5py.Group, video: Recording, truth: pd.DataFrame | None) -> None:
    assert truth is not None
    group.attrs.update(name=video.name, fps=video.fps)
    group["numbers"] = np.array(video.numbers)
    group["truth"] = truth[truth["frame"].isin(video.numbers)].to_records(index=False)
    frames = group.create_group("frames")
    for index, number in enumerate(video.numbers):
        for modality, picture in video.read(number).items():
            stored = picture[..., 0] if modality == "thermal" else picture
            shape = (len(video.numbers), *stored.shape)
            frames.require_dataset(modality, shape, np.uint8)[index] = stored
    if video.read_flow:
        flows = group.create_dataset("flow", frames["rgb"].shape, np.uint8)
        places = {number: index for index, number in enumerate(video.numbers)}
        for number in (number for run in video.runs() for number in run[:-1]):
            flows[places[number]] = video.read_flow(number)


def _open(group: h5py.Group) -> Recording:
    stored, truth = _StoredVideo(group), pd.DataFrame(group["truth"][:])
    return Recording(
        group.attrs["name"],
        list(stored.places),
        stored.shot,
        fps=group.attrs["fps"],
        read_truth=truth.copy,
        read_flow=stored.flow if "flow" in group else None,
    )


class _StoredVideo:
    def __init__(self, group: h5py.Group) -> None:
        self.places = {number: index for index, number in enumerate(group["numbers"][:].tolist())}
        self._frames = {modality: StoredArray(each) for modality, each in group["frames"].items()}
        if "flow" in group:
            self._flows = StoredArray(group["flow"])

    def shot(self, number: int) -> Shot:
        place = self.places[number]
        return {modality: _coloured(each[place]) for modality, each in self._frames.items()}

    def flow(self, number: int) -> Picture:
        return self._flows[self.places[number]]


def _coloured(stored: Picture) -> Picture:
    if stored.ndim == 3:
        return stored
    return np.asarray(cv2.cvtColor(stored, cv2.COLOR_GRAY2RGB), np.uint8)
