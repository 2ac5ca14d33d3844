"""Decode the clips that ACT trains on into an archive, and check the stored flow."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.footage.stored_flow import with_stored_flow
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.prepare import write_prepared

_STRETCH = 32
_SHARES = {"train": 1, "validation": 0.1}


def prepare_clips(
    folder: Path, *, data: DataSource, stored_frames: int, flow_folder: Path | None
) -> None:
    """Stage: store about `stored_frames` training frames, and a tenth as many to validate."""
    dataset = with_stored_flow(data.open(), flow_folder, list(_SHARES))
    videos = {
        split: thinned(dataset.videos[split], _SHARES[split] * stored_frames) for split in _SHARES
    }
    write_prepared(folder, videos, dataset.classes)


def thinned(videos: Sequence[CameraVideo], max_frames: float) -> list[CameraVideo]:
    """Cut the videos into stretches of about a second, and keep about `max_frames` in all."""
    step = math.ceil(sum(len(video.numbers) for video in videos) / max_frames)
    # Each video has its own turn, or only their beginnings would be kept.
    turns = [0, *np.random.default_rng(0).integers(step, size=len(videos) - 1).tolist()]
    kept = []
    for video, turn in zip(videos, turns, strict=True):
        numbers = np.array(list(video.numbers))
        if stretches := np.array_split(numbers, max(len(numbers) // _STRETCH, 1))[turn::step]:
            kept.append(replace(video, numbers=np.concatenate(stretches).tolist()))
    return kept


def try_stored_flow(folder: Path, *, data: DataSource, split: str, flow_folder: Path) -> None:
    """Stage: read a split's stored flow, so that a missing image shows before training."""
    dataset = with_stored_flow(data.open(), flow_folder, [split])
    for video in dataset.videos[split]:
        for numbers in video.runs():
            deque(video.flows(numbers), maxlen=0)
