"""Read a dataset's own flow images, laid out as its frames are. Image n leads to frame n + 1."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from vidoubt.arrays import RGBImage, Size
from vidoubt.data.footage.act import find_clips
from vidoubt.data.footage.flow import scaled_flow
from vidoubt.data.footage.frames import ImageReader, frame_files
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.errors import InputError


def with_stored_flow(dataset: CameraSet, folder: Path | None, splits: Sequence[str]) -> CameraSet:
    """Give every video of `splits` its flow. None may lack it, or the kinds of flow would mix."""
    if folder is None:
        return dataset
    names = [video.name for split in splits for video in dataset.videos[split]]
    paths = find_clips([folder], set(names))
    if missing := [name for name in names if name not in paths]:
        raise InputError(
            f"{folder} has no flow for {missing[0]} ({len(missing)} of {len(names)} are missing). "
            "Add it, or compute all flow with flow_folder=null."
        )
    videos = {
        split: [replace(v, read_flow=_Flow(paths[v.name], v).read) for v in dataset.videos[split]]
        for split in splits
    }
    files = [file for name in names for file in frame_files(paths[name])]
    return replace(dataset, videos={**dataset.videos, **videos}, files=[*dataset.files, *files])


class _Flow:
    def __init__(self, path: Path, video: CameraVideo) -> None:
        self._path, self._video = path, video

    def read(self, number: int) -> RGBImage:
        reader = self._reader
        if number not in reader.frames.numbers:
            raise InputError(f"{self._path} has no flow image {number}.")
        image = reader.read(number, self._size)
        scale = np.divide(self._size, reader.size)[::-1]
        return image if reader.size == self._size else scaled_flow(image, scale)

    @cached_property
    def _reader(self) -> ImageReader:
        return ImageReader(self._path, "rgb")

    @cached_property
    def _size(self) -> Size:
        return self._video.read(self._video.numbers[0])["rgb"].shape[:2]
