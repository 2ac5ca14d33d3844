"""A dataset: label videos of discs that drift across the frame."""

import numpy as np

from vidoubt.arrays import Labels
from vidoubt.data import LabelSet, Video

CLASSES = ["background", "slow", "fast"]


def discs(count: int = 6, frames: int = 40, side: int = 48) -> LabelSet:
    """Generate this many videos for training and for scoring, and two for validation."""
    sizes = {"train": count, "validation": 2, "held_out": count}
    return LabelSet(
        classes=CLASSES,
        videos={
            split: [_video(f"{split}_{number}", frames, side) for number in range(size)]
            for split, size in sizes.items()
        },
    )


def _video(name: str, frames: int, side: int) -> Video[Labels]:
    rng = np.random.default_rng(list(name.encode()))
    labels = rng.integers(1, len(CLASSES), size=8)
    starts, radii = rng.uniform(0, side, (8, 2)), rng.uniform(2, side / 8, 8)
    velocities = rng.normal(size=(8, 2)) * labels[:, None] ** 2
    pixels = np.moveaxis(np.indices((side, side)), 0, -1)

    def read(number: int) -> Labels:
        frame = np.zeros((side, side), np.uint8)
        centres = (starts + number * velocities) % side
        for label, centre, radius in zip(labels, centres, radii, strict=True):
            frame[np.linalg.norm(pixels - centre, axis=-1) < radius] = label
        return frame

    return Video(name, range(frames), read)
