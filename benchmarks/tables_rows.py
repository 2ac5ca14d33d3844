"""Segments for `tables.py`: generated streets, seen by an imagined network that errs."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from scipy.special import softmax

from vidoubt.data.records import Prediction
from vidoubt.data.scenes import CLASSES, StreetScene
from vidoubt.studies.segment_quality.measure import Run, measure_runs
from vidoubt.studies.segment_quality.track import track_segments

HEATMAPS = [f"C{number}" for number in range(1, 10)]
SIZE, FRAMES, STREETS = (96, 192), 50, 21


def measure_streets(folder: Path, tracker: dict) -> None:
    """Leaves the tables that `read_examples` takes, made by the product's own stages."""
    runs = [Run(f"street {seed}", range(FRAMES), _predict(seed)) for seed in range(STREETS)]
    measure_runs(folder, runs, classes=CLASSES, keep_all=False)
    track_segments(folder, measured=folder, tracker=tracker)


def _predict(seed: int) -> Iterator[Prediction]:
    """The scores are the frame before, blurred, plus patches of noise that linger.

    The heat maps are noisy views of how much that noise changed, as if the network half knew.
    """
    scene, rng = StreetScene(seed=[seed], size=SIZE), np.random.default_rng(seed)
    error = _patches(rng, len(CLASSES))
    for frame in range(FRAMES):
        seen = scene.labels(frame) == np.arange(len(CLASSES))[:, None, None]
        blurred = np.stack([cv2.GaussianBlur(each, (0, 0), 1.2) for each in np.float32(seen)])
        change = 0.6 * _patches(rng, len(CLASSES)) - 0.2 * error
        error += change
        unrest = np.abs(change).max(axis=0) + 0.5 * _patches(rng, len(HEATMAPS)).cumsum(axis=0)
        yield Prediction(
            softmax(6 * blurred + 1.6 * error, axis=0),
            scene.labels(frame + 1),
            f"street {seed}, frame {frame}",
            dict(zip(HEATMAPS, np.abs(unrest), strict=True)),
        )


def _patches(rng: np.random.Generator, count: int) -> np.ndarray:
    coarse = rng.standard_normal((count, SIZE[0] // 12, SIZE[1] // 12), np.float32)
    return np.stack(
        [cv2.resize(each, SIZE[::-1], interpolation=cv2.INTER_CUBIC) for each in coarse]
    )
