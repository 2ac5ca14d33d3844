"""Turn one labelled image into a clip, by moving a camera and the things in front of it."""

from collections.abc import Collection

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, LabelClip, Labels, Size
from vidoubt.data.labels import fill_unlabelled

OVERSAMPLING = 2
"""Stills are kept this much finer than clips, so that edges move by parts of a pixel."""

# Standard deviations, in clip pixels a frame.
_CAMERA_SPEED = (0.25, 0.7)
_THING_SPEED = (0.25, 1.0)
_SHAKE = (0.25, 0.15)
_ACCELERATION_SHARE = 0.12
_FASTEST_ZOOM = 0.03
# People draw each frame's outlines anew, so real labels wobble and small things come and go.
_WOBBLE = 0.35
_WOBBLE_SPACING = 8
_VANISH_PROBABILITY = 0.02


def animate(
    still: Labels,
    *,
    frames: int,
    corner: tuple[int, int],
    size: Size,
    things: Collection[int],
    rng: np.random.Generator,
) -> LabelClip:
    """A clip whose middle frame is about the window of `size` at `corner`, in clip pixels.

    Each class in `things` moves as a layer of its own, in front of the other classes.
    """
    time = np.arange(frames, dtype=np.float32) - frames // 2
    extent = np.array(still.shape) / OVERSAMPLING
    vanishing_point = extent * rng.uniform(0.4, 0.6, size=2)
    window = np.moveaxis(np.indices(size), 0, -1) + corner - vanishing_point
    camera = _path(frames, _CAMERA_SPEED, rng) + rng.normal(0, _SHAKE, (frames, 2))
    wobble = _wobble(frames, size, rng)
    zoom = _FASTEST_ZOOM * rng.uniform(-0.2, 1)

    def film(layer: Labels, growth: float, shift: NDArray[np.floating]) -> LabelClip:
        scale = np.exp(-growth * time)[:, None, None, None]
        offset = (shift + vanishing_point)[:, None, None].astype(np.float32)
        source = (window.astype(np.float32) * scale + offset + wobble + 0.5) * OVERSAMPLING - 0.5
        xy = np.ascontiguousarray(source[..., ::-1]).reshape(-1, size[1], 2)
        seen = cv2.remap(layer, xy, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(seen, dtype=np.uint8).reshape(frames, *size)

    is_thing = np.isin(np.arange(UNLABELLED + 1), list(things))
    behind = fill_unlabelled(np.where(is_thing[still], np.uint8(UNLABELLED), still))
    clip = film(behind, zoom * rng.uniform(0.2, 1), camera)
    for thing in rng.permutation(sorted(things)):
        own_path = _path(frames, _THING_SPEED, rng) * rng.choice([0.2, 1])
        covered = film(still, zoom * rng.uniform(0, 1.5), camera + own_path) == thing
        covered[rng.random(frames) < _VANISH_PROBABILITY] = False
        clip[covered] = thing
    return clip


def _path(frames: int, speed: tuple[float, float], rng: np.random.Generator) -> NDArray[np.float64]:
    """Row and column shifts that are zero in the middle frame, at a slowly changing velocity."""
    changes = rng.normal(0, speed, (frames, 2)) * _ACCELERATION_SHARE
    position = (rng.normal(0, speed) + changes.cumsum(axis=0)).cumsum(axis=0)
    return position - position[frames // 2]


def _wobble(frames: int, size: Size, rng: np.random.Generator) -> NDArray[np.float32]:
    knots = (frames, size[0] // _WOBBLE_SPACING + 2, size[1] // _WOBBLE_SPACING + 2, 2)
    coarse = rng.normal(0, _WOBBLE * rng.uniform(0, 2), knots).astype(np.float32)
    return np.stack([cv2.resize(field, size[::-1]) for field in coarse], dtype=np.float32)
