"""Hold a sensor to a bandwidth, by choosing in each frame the regions that it can afford."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import Size
from vidoubt.bounds import NonNegative, Positive
from vidoubt.boxes.geometry import Boxes, widened
from vidoubt.camera.sensor import BitCosts, Capture, Regions, SensorLike
from vidoubt.errors import InputError
from vidoubt.jit import kernel

_FRAMES_TO_REPAY = 4
_ERROR_SECONDS = 2


def bit_costs(sensor: SensorLike, size: Size) -> BitCosts:
    """Ask a sensor what a frame of this size costs, or refuse one that cannot say."""
    if not hasattr(sensor, "bit_costs"):
        raise InputError(
            f"policy.mbps needs {type(sensor).__name__} to have a method `bit_costs(size)`, or to "
            "take `mbps` and hold it by itself."
        )
    return BitCosts(*sensor.bit_costs(size))


def check_bandwidth(mbps: float, costs: BitCosts, fps: float, video: str) -> None:
    """Refuse a bandwidth that the sensor cannot get down to, or cannot fill."""
    floor, full = (bits * fps / 1e6 for bits in (costs.floor, costs.full))
    if mbps < floor:
        raise InputError(f"{mbps} Mbps lies below the sensor's floor for {video}, {floor:.2f}.")
    if mbps > full:
        raise InputError(f"{mbps} Mbps is more than all of {video} takes, {full:.2f}.")


class Budget:
    """A bandwidth for `run_loop` to hold. Make one for each video.

    Detections get regions by falling worth, for as long as the frame's bits last. Bits that are
    left read a band of rows, which moves down the frame. What a frame spends too much or too little
    is made up in the next few.

    Args:
        mbps: Megabits a second.
        fps: The video's frame rate.
        margin: That of the `RegionPredictor`, to foresee the size of a region.

    >>> from vidoubt.camera.sensor import NO_REGIONS, Sensor
    >>> sensor = Sensor(modalities=["thermal"], spatial=2)
    >>> capture = sensor.capture({"thermal": np.zeros((100, 100, 3), np.uint8)}, NO_REGIONS)
    >>> boxes = np.array([[0, 0, 40, 40], [50, 50, 90, 90]])
    >>> Budget(1.0, fps=30).choose(sensor, capture, boxes, worth=np.array([0.5, 0.9]))
    array([False,  True])
    """

    def __init__(self, mbps: Positive, *, fps: Positive, margin: NonNegative = 0.1) -> None:
        self._mbps, self._fps, self._margin = mbps, fps, margin
        self._debt, self._row = 0.0, 0

    def choose(
        self, sensor: SensorLike, capture: Capture, boxes: Boxes, worth: NDArray[np.floating]
    ) -> NDArray[np.bool_]:
        """Account for the bits of `capture`, and say which boxes the next frame can afford."""
        self._size: Size = capture.picture.shape[:2]
        costs = bit_costs(sensor, self._size)
        check_bandwidth(self._mbps, costs, self._fps, "this video")
        spare = self._mbps * 1e6 / self._fps - costs.floor
        self._debt += capture.bits - costs.background - spare
        share = (spare - self._debt / _FRAMES_TO_REPAY) / (costs.full - costs.floor)
        self._pixels = share * self._size[0] * self._size[1]
        order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > 0)]
        kept = np.zeros(len(boxes), bool)
        kept[order], _ = self._cover(widened(boxes[order], self._margin), self._pixels)
        return kept

    def top_up(self, regions: Regions) -> Regions:
        """Add a band of rows to the next frame's regions, to spend the bits that are left."""
        rows, columns = self._size
        _, is_covered = self._cover(regions.boxes, np.inf)
        free = np.roll(columns - is_covered.sum(axis=1), -self._row)
        height = int(np.searchsorted(free.cumsum(), self._pixels - is_covered.sum(), "right"))
        top, bottom = self._row, self._row + height
        self._row = bottom % rows
        bands = np.array([[0, top, columns, min(bottom, rows)], [0, 0, columns, bottom - rows]])
        boxes = np.vstack([regions.boxes, bands[bands[:, 3] > bands[:, 1]]])
        return Regions(boxes, np.zeros(len(boxes), np.intp))

    def _cover(self, boxes: Boxes, pixels: float) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        edges = np.rint(boxes).clip(0, self._size[::-1] * 2).astype(np.intp, order="C")
        is_covered = np.zeros(self._size, bool)
        return _paint(is_covered, edges, float(pixels)), is_covered


@kernel
def _paint(
    is_covered: NDArray[np.bool_], edges: NDArray[np.intp], pixels: float
) -> NDArray[np.bool_]:
    """Cover each box in turn, if the pixels that it adds fit into the `pixels` that are left."""
    is_painted = np.zeros(len(edges), np.bool_)
    for row, (x1, y1, x2, y2) in enumerate(edges):
        place = is_covered[y1:y2, x1:x2]
        cost = place.size - place.sum()
        if cost <= pixels:
            place[:] = True
            is_painted[row] = True
            pixels -= cost
    return is_painted


def worst_error(frames: pd.DataFrame, mbps: float, period: int) -> float | None:
    """Find the largest share by which any two seconds miss `mbps`, or None if no run is that long.

    `frames` has the columns `run`, `fps` and `bits`. The seconds are rounded to a multiple of
    `period` frames, as the bits of the background come in bursts that far apart.
    """
    errors = []
    for _, run in frames.groupby("run"):
        fps = run["fps"].iloc[0]
        window = max(round(_ERROR_SECONDS * fps / period), 1) * period
        rates = run["bits"].rolling(window).mean().dropna() * fps / 1e6
        errors += (rates / mbps - 1).abs().tolist()
    return max(errors, default=None)
