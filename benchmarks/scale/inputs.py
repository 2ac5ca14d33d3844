"""Settings and made-up data for the cases."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from typing import Any

import numpy as np
import pandas as pd
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from vidoubt.arrays import XYXY
from vidoubt.data.scenes import StreetScene

SIZE, CLASSES = (256, 512), 11
LIFETIME = 50
"""Frames for which each object is in view."""


def settings(key: str, overrides: str = "") -> Any:
    """That part of the config which a command with these overrides would get."""
    with initialize_config_module("vidoubt.conf"):
        return OmegaConf.to_container(compose("config", overrides.split())[key], resolve=True)


def drain(items: Iterable[Any]) -> None:
    deque(items, maxlen=0)


def to_and_fro(clip: Sequence[Any], count: int) -> Iterator[Any]:
    """A video of any length, with no jump, in the memory of a short one."""
    return islice(cycle([*clip, *clip[-2:0:-1]]), count)


@cache
def softmax_clip(specks: int = 100, size: tuple[int, int] = SIZE) -> list[tuple[np.ndarray, ...]]:
    """Frames of (probs, truth). Each speck is a false segment of 3x3 pixels."""
    scene, rng, clip = StreetScene(seed=0, size=size), np.random.default_rng(0), []
    for frame in range(5):
        labels = scene.labels(frame + 1).copy()
        for row, column, label in rng.integers([*size, CLASSES], size=(specks, 3)):
            labels[row : row + 3, column : column + 3] = label
        scores = rng.random((CLASSES, *size), np.float32)
        np.put_along_axis(scores, labels[None], rng.uniform(2, 60, size), axis=0)
        clip.append((scores / scores.sum(axis=0), scene.labels(frame)))
    return clip


def made_up_rows(count: int, features: int, lags: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """A meta model's windows, and IoUs that a few of the features partly explain."""
    rng = np.random.default_rng(0)
    windows = rng.random((count, lags, features), np.float32)
    iou = windows[:, 0, :3].mean(axis=1) * 2 - 0.7 + rng.normal(0, 0.1, count)
    return windows, iou.clip(0, 1).astype(np.float32)


def frame_table(frames: int) -> pd.DataFrame:
    """One unbroken video, in units of 600 frames."""
    times = np.arange(frames)
    return pd.DataFrame({"video": "long", "frame": times, "run": 0, "unit": times // 600})


def true_boxes(frames: int, objects: int, classes: int = 2) -> pd.DataFrame:
    """So many `objects` in every frame, as dense as ten are in 256x336 pixels."""
    rng = np.random.default_rng(0)
    time, slot = np.divmod(np.arange(frames * objects), objects)
    generation, age = np.divmod(time + 7 * slot % LIFETIME, LIFETIME)
    track = generation * objects + slot
    start = rng.uniform(25, 25 + 60 * np.sqrt(objects), (track.max() + 1, 2))
    corner = start[track] + age[:, None] * rng.uniform(-0.5, 0.5, start.shape)[track]
    boxes = pd.DataFrame(np.hstack([corner, corner + np.array([20, 40])]), columns=XYXY)
    return boxes.assign(time=time, track=track, label=slot % classes, ignored=False)


def detected(truth: pd.DataFrame, tries: int = 1) -> pd.DataFrame:
    """Boxes around the true ones, with scores that fall as they stray."""
    rng = np.random.default_rng(1)
    boxes = truth.loc[truth.index.repeat(tries)].drop(columns="ignored").reset_index(drop=True)
    shift = rng.normal(0, 2, (len(boxes), 2))
    boxes[XYXY] += np.tile(shift, 2)
    return boxes.assign(score=np.exp(-np.abs(shift).sum(axis=1) / 4))
