"""Random views of a frame, and regions such as a detector might have asked for."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage, Size
from vidoubt.boxes.geometry import Boxes, areas
from vidoubt.camera.sensor import Regions
from vidoubt.data.footage.records import CameraFrame

_ON_AN_OBJECT = 0.85
_STRETCH = 1.2
_LEAST_VISIBLE = 0.4
_EACH_CONTROL = 0.3
_REGION_FOUND = 0.7
_BLURRED = 0.2
_GREY = 114


class View:
    """A crop of `size`, mostly around one of `objects`: a zoom, a shift and perhaps a mirror."""

    def __init__(
        self,
        rng: np.random.Generator,
        *,
        picture: RGBImage,
        objects: Boxes,
        size: Size,
        zoom: Sequence[float],
    ) -> None:
        self._rng, self._extent = rng, np.array(size[::-1])
        stretch = _STRETCH ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
        self.scale = np.exp(rng.uniform(*np.log(zoom))) * stretch
        slack = picture.shape[1::-1] * self.scale - self._extent
        corner = rng.random(2) * slack
        if len(objects) and rng.random() < _ON_AN_OBJECT:
            centre = rng.choice(objects).reshape(2, 2).mean(axis=0) * self.scale
            around = (centre - rng.uniform(0.1, 0.9, 2) * self._extent).clip(0, slack)
            corner = np.where(slack > 0, around, corner)
        self._shift = -corner
        if rng.random() < 0.5:
            self.scale[0], self._shift[0] = -self.scale[0], self._extent[0] + corner[0]

    def boxes(self, boxes: Boxes) -> tuple[Boxes, NDArray[np.bool_]]:
        """Their parts within the crop, and whether those are too small to tell what they are."""
        whole = np.sort(boxes.reshape(-1, 2, 2) * self.scale + self._shift, axis=1).reshape(-1, 4)
        seen = whole.clip(0, np.tile(self._extent, 2))
        return seen, areas(seen) < _LEAST_VISIBLE * areas(whole)

    def crop(self, picture: RGBImage, border: int = _GREY) -> RGBImage:
        # OpenCV maps pixel centres, not edges.
        warp = np.column_stack([np.diag(self.scale), self._shift + (self.scale - 1) / 2])
        part = cv2.warpAffine(picture, warp, self._extent.tolist(), borderValue=(border,) * 3)
        return np.asarray(part, np.uint8)

    def develop(self, shots: Sequence[CameraFrame], modalities: Sequence[str]) -> list[CameraFrame]:
        """The crop of each shot, under one random exposure for each modality."""
        blur = self._rng.uniform(0.5, 1.2) if self._rng.random() < _BLURRED else 0
        curves = {name: _tone_curve(self._rng) for name in modalities}

        def exposed(picture: RGBImage, curve: np.ndarray) -> RGBImage:
            part = cv2.GaussianBlur(picture, (5, 5), blur) if blur else picture
            return np.asarray(cv2.LUT(part, curve), np.uint8)

        return [{m: exposed(self.crop(shot[m]), curves[m]) for m in modalities} for shot in shots]

    def controls(self) -> list[bool]:
        """Whether the sensor's spatial and its temporal control are on."""
        return (self._rng.random(2) < _EACH_CONTROL).tolist()

    def regions(self, boxes: Boxes, modalities: int) -> Regions:
        """Roughly on most objects, and on some that are not there, or regions would be a clue."""
        rng = self._rng
        shifts = rng.uniform(-0.5, 0.5, (len(boxes), 2)) * self._extent
        guesses = np.vstack([boxes, boxes + np.tile(shifts, 2)])
        guesses = guesses[rng.random(len(guesses)) < _REGION_FOUND]
        sizes = np.tile(guesses[:, 2:] - guesses[:, :2], 2)
        guesses += rng.uniform(-0.1, 0.3, guesses.shape) * sizes * [-1, -1, 1, 1]
        return Regions(guesses, rng.integers(modalities, size=len(guesses)))


def _tone_curve(rng: np.random.Generator) -> NDArray[np.uint8]:
    gamma, contrast = np.exp(rng.uniform([-0.5, -0.5], [0.5, 0.4]))
    levels = (np.linspace(0, 1, 256) ** gamma - 0.5) * contrast + 0.5 + rng.uniform(-0.15, 0.15)
    return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)
