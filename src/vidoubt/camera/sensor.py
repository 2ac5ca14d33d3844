"""The sensor protocol, and the paper's sensor: regions of interest in full, the rest sparingly."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import RGBImage, Size
from vidoubt.bounds import Count
from vidoubt.boxes.geometry import Boxes
from vidoubt.data.footage.records import CameraFrame
from vidoubt.data.transforms import largest_first, subsample, touched_blocks
from vidoubt.errors import InputError

BITS = {"rgb": 24, "thermal": 8}
"""Of one pixel."""


class Regions(NamedTuple):
    """A frame's regions of interest, which the loop asks the sensor to read in full."""

    boxes: Boxes
    """(N, 4), as `x1 y1 x2 y2` in pixels. They may overlap, and reach beyond the frame."""
    modalities: NDArray[np.intp]
    """(N,), indices into the sensor's modalities."""
    live: Boxes | None = None
    """Where to read in every frame, if not in `boxes`. Only ACT's `dropout=apart` sets it."""


NO_REGIONS = Regions(np.empty((0, 4)), np.empty(0, np.intp))


class Capture(NamedTuple):
    """What a sensor sends for one frame. Only one that mixes modalities gives the last two."""

    picture: RGBImage
    """The image that the detector sees: uint8, of the frame's shape."""
    bits: int
    """All that was read for this frame."""
    regions: Regions
    """Those that were read in full, to be counted and drawn."""
    modalities: Annotated[NDArray[np.uint8], "block_row block_col"] | None = None
    """For each block of pixels, which of two modalities it shows."""
    block: int = 1
    """The side of those blocks."""

    def modalities_under(self, boxes: Boxes) -> NDArray[np.intp]:
        """Give the modality that shows most of each box."""
        if self.modalities is None:
            return np.zeros(len(boxes), np.intp)
        under = (
            self.modalities[y1 : y2 + 1, x1 : x2 + 1]
            for x1, y1, x2, y2 in (boxes // self.block).astype(int).tolist()
        )
        return np.array([2 * np.count_nonzero(each) > each.size for each in under], np.intp)


class BitCosts(NamedTuple):
    """What a frame costs a sensor, in bits. A `Budget` plans with these."""

    floor: float
    """With no regions, on average over the frames."""
    background: float
    """With no regions, in the latest frame. It differs from `floor` if bits come in bursts."""
    full: float
    """With a region over the whole frame."""


class SensorLike(Protocol):
    """What `run_loop` needs of a sensor. One serves one video, so it may remember earlier frames.

    To work under a `Budget`, it also has `bit_costs(size)`, which takes the frame's rows and
    columns and returns `BitCosts`.
    """

    def capture(self, frame: CameraFrame, regions: Regions, /) -> Capture:
        """Read the next frame, which has a uint8 image (rows, columns, 3) for each modality."""


class Sensor:
    """The paper's sensor, which reads regions in full. Make one for each video.

    Args:
        modalities: `rgb`, `thermal`, or both to take turns outside the regions.
        spatial: Outside the regions, read one pixel of each block of this side, and repeat it.
        temporal: Outside the regions, read once in this many frames, and hold the pixels.

    >>> sensor = Sensor(modalities=["thermal"], spatial=2)
    >>> image = np.arange(8, dtype=np.uint8).reshape(2, 4, 1).repeat(3, axis=2)
    >>> regions = Regions(boxes=np.array([[2, 0, 4, 2]]), modalities=np.array([0]))
    >>> capture = sensor.capture({"thermal": image}, regions)
    >>> capture.picture[..., 0].tolist(), capture.bits
    ([[0, 0, 2, 3], [0, 0, 6, 7]], 40)
    """

    def __init__(
        self,
        *,
        modalities: Sequence[Literal["rgb", "thermal"]],
        spatial: Count = 1,
        temporal: Count = 1,
    ) -> None:
        self._modalities, self._spatial, self._temporal = modalities, spatial, temporal
        self._time = 0
        self._image: RGBImage
        self._shown: NDArray[np.uint8]

    def capture(self, frame: CameraFrame, regions: Regions) -> Capture:
        """Read the next frame. The regions grow to whole blocks."""
        images, step = [frame[name] for name in self._modalities], self._spatial
        depths, live = [BITS[name] for name in self._modalities], regions.live
        rows, columns, _ = images[0].shape
        grid = (-(-rows // step), -(-columns // step))

        turn, frames_held = divmod(self._time, self._temporal)
        if frames_held and live is None:
            image, modalities = self._image.copy(), self._shown.copy()
            cost = np.zeros(grid, np.uint8)
        else:
            background = turn % len(images)
            image = subsample(images[background], step)
            modalities = np.full(grid, background, np.uint8)
            cost = np.full(grid, depths[background], np.uint8)

        blocks = touched_blocks(regions.boxes, step, grid)
        full_cost = np.zeros((rows, columns), np.uint8)
        for (x1, y1, x2, y2), modality in largest_first(blocks, regions.modalities):
            pixels = np.s_[y1 * step : y2 * step, x1 * step : x2 * step]
            image[pixels], full_cost[pixels] = images[modality][pixels], depths[modality]
            modalities[y1:y2, x1:x2], cost[y1:y2, x1:x2] = modality, 0

        if frames_held and live is not None:
            is_held = np.ones(grid, bool)
            for x1, y1, x2, y2 in touched_blocks(live, step, grid).astype(int).tolist():
                is_held[y1:y2, x1:x2] = False
            held = is_held.repeat(step, axis=0).repeat(step, axis=1)[:rows, :columns]
            cv2.copyTo(self._image, held.view(np.uint8), image)
            modalities[is_held] = self._shown[is_held]
            cost[is_held], full_cost[held] = 0, 0

        read = regions._replace(boxes=np.minimum(blocks * step, [columns, rows] * 2))
        bits = int(cv2.sumElems(cost)[0] + cv2.sumElems(full_cost)[0])
        self._time += 1
        self._image, self._shown = image, modalities
        return Capture(image, bits, read, modalities if len(images) > 1 else None, step)

    def bit_costs(self, size: Size) -> BitCosts:
        if len(self._modalities) > 1 or self._spatial == self._temporal == 1:
            raise InputError(
                "A bandwidth can be held under spatial or temporal control, in one modality."
            )
        depth, (rows, columns) = BITS[self._modalities[0]], size
        reading = depth * -(-rows // self._spatial) * -(-columns // self._spatial)
        was_read = (self._time - 1) % self._temporal == 0
        return BitCosts(reading / self._temporal, reading * was_read, depth * rows * columns)


def add_noise(frame: CameraFrame, sigma: float, rng: np.random.Generator) -> CameraFrame:
    """Add white Gaussian noise to a frame. `sigma` is a share of the full range."""

    def noisy(image: RGBImage, channels: int) -> RGBImage:
        noise = rng.standard_normal((*image.shape[:2], channels), np.float32) * (255 * sigma)
        return np.rint(image + noise).clip(0, 255).astype(np.uint8)

    return {name: noisy(image, BITS[name] // 8) for name, image in frame.items()}
