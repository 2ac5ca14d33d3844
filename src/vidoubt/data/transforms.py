"""Augmentations for the detectors: random crops and exposure, and what a sensor does to pixels.

A detector trains on images like those that the sensor will send it, so the camera's sensor is
built on the same pixel operations.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage, Size
from vidoubt.boxes.geometry import Boxes, areas
from vidoubt.data.footage.records import CameraFrame

_ON_AN_OBJECT = 0.85
_STRETCH = 1.2
_LEAST_VISIBLE = 0.4
_EACH_CONTROL = 0.3
_REGION_FOUND = 0.7
_BLURRED = 0.2
_GREY = 114


RegionsOfInterest = tuple[Boxes, NDArray[np.intp]]
"""Boxes, and for each the index of the modality in which it is read."""


def subsample(image: RGBImage, step: int) -> RGBImage:
    """A copy in which each block of `step` x `step` pixels repeats its first pixel."""
    if step == 1:
        return image.copy()
    rows, columns, _ = image.shape
    whole = cv2.copyMakeBorder(image, 0, -rows % step, 0, -columns % step, cv2.BORDER_CONSTANT)
    size = whole.shape[1::-1]
    kept = cv2.resize(whole, (size[0] // step, size[1] // step), interpolation=cv2.INTER_NEAREST)
    repeated = cv2.resize(kept, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.ascontiguousarray(repeated[:rows, :columns], np.uint8)


def touched_blocks(boxes: Boxes, step: int, grid: tuple[int, int]) -> Boxes:
    """The blocks that each box touches, as a box within a `grid` of so many rows and columns."""
    touched = np.hstack([np.floor(boxes[:, :2] / step), np.ceil(boxes[:, 2:] / step)])
    return touched.clip(0, grid[::-1] * 2)


def largest_first(blocks: Boxes, modalities: NDArray[np.intp]) -> Iterator[tuple[list[int], int]]:
    """Each region with its modality, in the order of reading: the smaller wins an overlap."""
    order = np.argsort(-areas(blocks))
    return zip(blocks[order].astype(int).tolist(), modalities[order].tolist(), strict=True)


def read_regions(
    background: RGBImage, images: Sequence[RGBImage], regions: RegionsOfInterest, step: int
) -> RGBImage:
    """A copy of `background` with the regions in full, from `images`: one for each modality."""
    result, (boxes, modalities) = background.copy(), regions
    grid = (-(-result.shape[0] // step), -(-result.shape[1] // step))
    for (x1, y1, x2, y2), modality in largest_first(touched_blocks(boxes, step, grid), modalities):
        pixels = np.s_[y1 * step : y2 * step, x1 * step : x2 * step]
        result[pixels] = images[modality][pixels]
    return result


class View:
    """A random crop of `size`, mostly around one of `objects`: zoomed, and perhaps mirrored."""

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        image: RGBImage,
        objects: Boxes,
        size: Size,
        zoom: Sequence[float],
    ) -> None:
        self._rng, self._extent = rng, np.array(size[::-1])
        stretch = _STRETCH ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
        self.scale = np.exp(rng.uniform(*np.log(zoom))) * stretch
        slack = image.shape[1::-1] * self.scale - self._extent
        corner = rng.random(2) * slack
        if len(objects) and rng.random() < _ON_AN_OBJECT:
            centre = rng.choice(objects).reshape(2, 2).mean(axis=0) * self.scale
            around = (centre - rng.uniform(0.1, 0.9, 2) * self._extent).clip(0, slack)
            corner = np.where(slack > 0, around, corner)
        self._shift = -corner
        if rng.random() < 0.5:
            self.scale[0], self._shift[0] = -self.scale[0], self._extent[0] + corner[0]

    def boxes(self, boxes: Boxes) -> tuple[Boxes, NDArray[np.bool_]]:
        """The boxes clipped to the crop, and whether too little of each is left to recognise."""
        whole = np.sort(boxes.reshape(-1, 2, 2) * self.scale + self._shift, axis=1).reshape(-1, 4)
        seen = whole.clip(0, np.tile(self._extent, 2))
        return seen, areas(seen) < _LEAST_VISIBLE * areas(whole)

    def crop(self, image: RGBImage, border: int = _GREY) -> RGBImage:
        # OpenCV maps pixel centres, not edges.
        warp = np.column_stack([np.diag(self.scale), self._shift + (self.scale - 1) / 2])
        part = cv2.warpAffine(image, warp, self._extent.tolist(), borderValue=(border,) * 3)
        return np.asarray(part, np.uint8)

    def augment(
        self, frames: Sequence[CameraFrame], modalities: Sequence[str]
    ) -> list[list[RGBImage]]:
        """The crops by frame and modality, with one random blur and a tone curve per modality."""
        blur = self._rng.uniform(0.5, 1.2) if self._rng.random() < _BLURRED else 0
        curves = {name: _tone_curve(self._rng) for name in modalities}

        def exposed(image: RGBImage, curve: np.ndarray) -> RGBImage:
            part = cv2.GaussianBlur(image, (5, 5), blur) if blur else image
            return np.asarray(cv2.LUT(part, curve), np.uint8)

        return [[exposed(self.crop(each[m]), curves[m]) for m in modalities] for each in frames]

    def controls(self) -> list[bool]:
        """Draw whether the sensor's spatial and its temporal control are on."""
        return (self._rng.random(2) < _EACH_CONTROL).tolist()

    def regions(self, boxes: Boxes, modalities: int) -> RegionsOfInterest:
        """Draw regions roughly on most objects, and some on none, lest they give objects away."""
        rng = self._rng
        shifts = rng.uniform(-0.5, 0.5, (len(boxes), 2)) * self._extent
        guesses = np.vstack([boxes, boxes + np.tile(shifts, 2)])
        guesses = guesses[rng.random(len(guesses)) < _REGION_FOUND]
        sizes = np.tile(guesses[:, 2:] - guesses[:, :2], 2)
        guesses += rng.uniform(-0.1, 0.3, guesses.shape) * sizes * [-1, -1, 1, 1]
        return guesses, rng.integers(modalities, size=len(guesses))


def _tone_curve(rng: np.random.Generator) -> NDArray[np.uint8]:
    gamma, contrast = np.exp(rng.uniform([-0.5, -0.5], [0.5, 0.4]))
    levels = (np.linspace(0, 1, 256) ** gamma - 0.5) * contrast + 0.5 + rng.uniform(-0.15, 0.15)
    return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)
