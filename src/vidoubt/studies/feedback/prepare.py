"""Decode the frames that a detector trains on into an archive."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vidoubt.data.archive import write_camera_archive
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.errors import InputError
from vidoubt.studies.dataset import DataSource


def prepare_frames(
    folder: Path, *, data: DataSource, frame_step: int, validation_frames: int
) -> None:
    """Stage: store every `frame_step`-th training frame, and about `validation_frames` more."""
    dataset: CameraSet = data.open()

    def thinned(split: str, step: int) -> list[CameraVideo]:
        return [replace(video, numbers=video.numbers[::step]) for video in dataset.videos[split]]

    available = sum(len(video.numbers) for video in dataset.videos["validation"])
    steps = {"train": frame_step, "validation": math.ceil(available / validation_frames)}
    videos = {split: thinned(split, step) for split, step in steps.items()}
    write_prepared(folder, videos, dataset.classes)


def write_prepared(
    folder: Path, videos: Mapping[str, Sequence[CameraVideo]], classes: Sequence[str]
) -> None:
    """Write the archive, unless a split has no box to learn from or to score."""
    for split, chosen in videos.items():
        if not any(map(_has_boxes, chosen)):
            raise InputError(
                f"No {split} frame has a box of {', '.join(classes)}. Check the labels of "
                f"{chosen[0].name} against data.classes."
            )
    write_camera_archive(folder / "frames.h5", videos)


def _has_boxes(video: CameraVideo) -> bool:
    targets = video.targets
    return (
        targets is not None and (targets["frame"].isin(video.numbers) & ~targets["ignored"]).any()
    )
