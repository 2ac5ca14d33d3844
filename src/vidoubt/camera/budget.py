"""Hold the sensor to a bandwidth, with a threshold that adapts in every frame."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import Size
from vidoubt.boxes.geometry import Boxes, widened
from vidoubt.camera.sensor import Capture, Regions, Sensor, Tariff
from vidoubt.errors import InputError
from vidoubt.jit import kernel

_FRAMES_TO_REPAY = 4


def check_bandwidth(mbps: float, tariff: Tariff, fps: float, video: str) -> None:
    floor, full = (bits * fps / 1e6 for bits in (tariff.floor, tariff.full))
    if mbps < floor:
        raise InputError(f"{mbps} Mbps lies below the sensor's floor for {video}, {floor:.2f}.")
    if mbps > full:
        raise InputError(f"{mbps} Mbps is more than all of {video} takes, {full:.2f}.")


class Budget:
    """Serves one video. The worthiest detections get regions for as long as the bits last.

    Bits that are left over read a band of rows, which moves down the frame. What a frame spends too
    much or too little is made up in the next few. `margin` is the region predictor's.
    """

    def __init__(self, mbps: float, *, fps: float, margin: float = 0.1) -> None:
        self._mbps, self._fps, self._margin = mbps, fps, margin
        self._debt, self._row = 0.0, 0

    def choose(
        self, sensor: Sensor, capture: Capture, boxes: Boxes, worth: NDArray[np.floating]
    ) -> NDArray[np.bool_]:
        """Takes note of what `capture` cost, and says which boxes the next one can afford."""
        self._size: Size = capture.picture.shape[:2]
        tariff = sensor.tariff(self._size)
        check_bandwidth(self._mbps, tariff, self._fps, "this video")
        spare = self._mbps * 1e6 / self._fps - tariff.floor
        self._debt += capture.bits - tariff.background - spare
        share = (spare - self._debt / _FRAMES_TO_REPAY) / (tariff.full - tariff.floor)
        self._pixels = share * self._size[0] * self._size[1]
        order = np.argsort(-worth, kind="stable")[: np.count_nonzero(worth > 0)]
        kept = np.zeros(len(boxes), bool)
        kept[order], _ = self._cover(widened(boxes[order], self._margin), self._pixels)
        return kept

    def top_up(self, regions: Regions) -> Regions:
        """The next frame's regions, and the band."""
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
        edges = np.rint(boxes).clip(0, self._size[::-1] * 2).astype(np.intp)
        is_covered = np.zeros(self._size, bool)
        return _paint(is_covered, edges, float(pixels)), is_covered


@kernel
def _paint(
    is_covered: NDArray[np.bool_], edges: NDArray[np.intp], pixels: float
) -> NDArray[np.bool_]:
    """Each box in turn, if its uncovered pixels are within those that are left."""
    is_painted = np.zeros(len(edges), np.bool_)
    for row, (x1, y1, x2, y2) in enumerate(edges):
        place = is_covered[y1:y2, x1:x2]
        cost = place.size - place.sum()
        if cost <= pixels:
            place[:] = True
            is_painted[row] = True
            pixels -= cost
    return is_painted


_SECONDS = 2


def worst_error(frames: pd.DataFrame, mbps: float, period: int) -> float | None:
    """The largest share by which any two seconds miss `mbps`. `frames` has `run`, `fps`, `bits`.

    They are rounded to whole `period`s of the background's readings, whose bits come in bursts.
    None if no run is that long.
    """
    errors = []
    for _, run in frames.groupby("run"):
        fps = run["fps"].iloc[0]
        rates = (
            run["bits"].rolling(max(round(_SECONDS * fps / period), 1) * period).mean().dropna()
            * fps
            / 1e6
        )
        errors += (rates / mbps - 1).abs().tolist()
    return max(errors, default=None)
