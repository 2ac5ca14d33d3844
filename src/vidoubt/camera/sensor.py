"""A sensor whose pixels are read one by one: regions in full, and the rest sparingly."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage, Size
from vidoubt.boxes.geometry import Boxes, areas
from vidoubt.data.footage.records import CameraFrame
from vidoubt.errors import InputError

BITS = {"rgb": 24, "thermal": 8}


class Regions(NamedTuple):
    boxes: Boxes
    modalities: NDArray[np.intp]
    """Indices into the sensor's modalities."""


NO_REGIONS = Regions(np.empty((0, 4)), np.empty(0, np.intp))


class Capture(NamedTuple):
    picture: RGBImage
    modalities: Annotated[NDArray[np.uint8], "block_row block_col"]
    """The modality in which each block was last read."""
    regions: Regions
    """As they were read: in whole blocks, within the frame."""
    bits: int
    live: Boxes | None = None
    """The places that were read although the rest was held, where those are not the regions."""


class Tariff(NamedTuple):
    """The bits of a frame."""

    floor: float
    """With no regions, on average."""
    background: int
    """With no regions, in the latest frame: none if it was held."""
    full: int


class Sensor:
    """Serves one video.

    Outside the regions, it reads one pixel of each `spatial` x `spatial` block, once in `temporal`
    frames, and takes turns among the `modalities`.
    """

    def __init__(self, *, modalities: Sequence[str], spatial: int = 1, temporal: int = 1) -> None:
        self._modalities, self._spatial, self._temporal = modalities, spatial, temporal
        self._time = 0
        self._last: Capture

    def capture(self, shot: CameraFrame, regions: Regions, live: Boxes | None = None) -> Capture:
        """`regions` escape both controls, unless `live` names other places to read every frame."""
        pictures, step = [shot[name] for name in self._modalities], self._spatial
        depths = [BITS[name] for name in self._modalities]
        rows, columns, _ = pictures[0].shape
        grid = (-(-rows // step), -(-columns // step))

        turn, frames_held = divmod(self._time, self._temporal)
        if frames_held and live is None:
            picture, modalities = self._last.picture.copy(), self._last.modalities.copy()
            cost = np.zeros(grid, np.uint8)
        else:
            background = turn % len(pictures)
            picture = _subsample(pictures[background], step)
            modalities = np.full(grid, background, np.uint8)
            cost = np.full(grid, depths[background], np.uint8)

        blocks = _blocks(regions.boxes, step, grid)
        # Where regions overlap, the smaller one wins: it has less to spare.
        order = np.argsort(-areas(blocks))
        full_cost = np.zeros((rows, columns), np.uint8)
        for (x1, y1, x2, y2), modality in zip(
            blocks[order].astype(int).tolist(), regions.modalities[order].tolist(), strict=True
        ):
            pixels = np.s_[y1 * step : y2 * step, x1 * step : x2 * step]
            picture[pixels], full_cost[pixels] = pictures[modality][pixels], depths[modality]
            modalities[y1:y2, x1:x2], cost[y1:y2, x1:x2] = modality, 0

        if frames_held and live is not None:
            is_held = np.ones(grid, bool)
            for x1, y1, x2, y2 in _blocks(live, step, grid).astype(int).tolist():
                is_held[y1:y2, x1:x2] = False
            held = is_held.repeat(step, axis=0).repeat(step, axis=1)[:rows, :columns]
            cv2.copyTo(self._last.picture, held.view(np.uint8), picture)
            modalities[is_held] = self._last.modalities[is_held]
            cost[is_held], full_cost[held] = 0, 0

        read = Regions(np.minimum(blocks * step, [columns, rows] * 2), regions.modalities)
        bits = int(cv2.sumElems(cost)[0] + cv2.sumElems(full_cost)[0])
        self._time += 1
        self._last = Capture(picture, modalities, read, bits, live)
        return self._last

    def tariff(self, size: Size) -> Tariff:
        if len(self._modalities) > 1 or self._spatial == self._temporal == 1:
            raise InputError(
                "A bandwidth can be held under spatial or temporal control, in one modality."
            )
        depth, (rows, columns) = BITS[self._modalities[0]], size
        reading = depth * -(-rows // self._spatial) * -(-columns // self._spatial)
        was_read = (self._time - 1) % self._temporal == 0
        return Tariff(reading / self._temporal, reading * was_read, depth * rows * columns)

    def modalities_under(self, boxes: Boxes) -> NDArray[np.intp]:
        """The modality in which the last capture showed most of each box."""
        if len(self._modalities) == 1:
            return np.zeros(len(boxes), np.intp)
        under = (
            self._last.modalities[y1 : y2 + 1, x1 : x2 + 1]
            for x1, y1, x2, y2 in (boxes // self._spatial).astype(int).tolist()
        )
        return np.array([2 * np.count_nonzero(each) > each.size for each in under], np.intp)


def add_noise(shot: CameraFrame, sigma: float, rng: np.random.Generator) -> CameraFrame:
    """White Gaussian noise, `sigma` being a share of the full range."""

    def noisy(picture: RGBImage, channels: int) -> RGBImage:
        noise = rng.standard_normal((*picture.shape[:2], channels), np.float32) * (255 * sigma)
        return np.rint(picture + noise).clip(0, 255).astype(np.uint8)

    return {name: noisy(picture, BITS[name] // 8) for name, picture in shot.items()}


def _blocks(boxes: Boxes, step: int, grid: tuple[int, int]) -> Boxes:
    """The blocks that each box touches, as a box within the grid."""
    touched = np.hstack([np.floor(boxes[:, :2] / step), np.ceil(boxes[:, 2:] / step)])
    return touched.clip(0, grid[::-1] * 2)


def _subsample(picture: RGBImage, step: int) -> RGBImage:
    """Repeat the first pixel of each block."""
    if step == 1:
        return picture.copy()
    rows, columns, _ = picture.shape
    whole = cv2.copyMakeBorder(picture, 0, -rows % step, 0, -columns % step, cv2.BORDER_CONSTANT)
    size = whole.shape[1::-1]
    kept = cv2.resize(whole, (size[0] // step, size[1] // step), interpolation=cv2.INTER_NEAREST)
    repeated = cv2.resize(kept, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.ascontiguousarray(repeated[:rows, :columns], np.uint8)
