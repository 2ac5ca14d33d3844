"""Stage: decode the stretches of clips that training will draw its windows from."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from vidoubt.data.footage.records import Footage, Recording
from vidoubt.studies.dataset import open_data
from vidoubt.studies.feedback.prepare import write_prepared

_STRETCH = 32
_VALIDATION_SHARE = 0.1


def prepare_clips(
    folder: Path, *, dataset: dict[str, Any], stored_frames: int, with_flow: bool
) -> None:
    """Of a set with more than `stored_frames`, keeps every so many stretches."""
    footage: Footage = open_data(**dataset)

    def thinned(role: str, most: float) -> list[Recording]:
        videos = footage.videos[role]
        step = math.ceil(sum(len(video.numbers) for video in videos) / most)
        # Each clip has its own turn, or only their beginnings would be kept.
        turns = [0, *np.random.default_rng(0).integers(step, size=len(videos) - 1).tolist()]
        parts = [
            replace(
                video,
                numbers=[n for i, n in enumerate(video.numbers) if i // _STRETCH % step == turn],
                read_flow=video.read_flow if with_flow else None,
            )
            for turn, video in zip(turns, videos, strict=True)
        ]
        return [part for part in parts if part.numbers]

    shares = {"train": 1, "validation": _VALIDATION_SHARE}
    videos = {role: thinned(role, share * stored_frames) for role, share in shares.items()}
    write_prepared(folder, videos, footage.classes)
