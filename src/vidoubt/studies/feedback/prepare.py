"""Stage: decode the frames that training will draw from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from vidoubt.data.archive import write_camera_archive
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.errors import InputError
from vidoubt.studies.dataset import DataSource


def prepare_footage(
    folder: Path, *, data: DataSource, frame_step: int, validation_frames: int
) -> None:
    footage: CameraSet = data.open()

    def thinned(role: str, step: int) -> list[CameraVideo]:
        return [replace(video, numbers=video.numbers[::step]) for video in footage.videos[role]]

    available = sum(len(video.numbers) for video in footage.videos["validation"])
    steps = {"train": frame_step, "validation": math.ceil(available / validation_frames)}
    videos = {role: thinned(role, step) for role, step in steps.items()}
    write_prepared(folder, videos, footage.classes)


def write_prepared(
    folder: Path, videos: Mapping[str, Sequence[CameraVideo]], classes: Sequence[str]
) -> None:
    for role, recordings in videos.items():
        if not any(map(_has_boxes, recordings)):
            raise InputError(
                f"No {role} frame has a box of {', '.join(classes)}. Check the labels of "
                f"{recordings[0].name} against data.classes."
            )
    write_camera_archive(folder / "frames.h5", videos)


def _has_boxes(video: CameraVideo) -> bool:
    truth = video.targets
    return truth is not None and (truth["frame"].isin(video.numbers) & ~truth["ignored"]).any()
