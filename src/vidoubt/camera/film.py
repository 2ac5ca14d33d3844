"""Draw what the sensor sent, with its regions and the boxes that steer it, and write a video."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.geometry import Boxes, edge_bands
from vidoubt.camera.loop import Step

REGION = (70, 190, 255)
LIVE = (255, 255, 255)
CONFIDENT = (80, 230, 110)
RESCUED = (255, 200, 40)
DROPPED = (255, 80, 200)

KEY = {
    REGION: "region, read in full",
    CONFIDENT: "confident, and kept",
    RESCUED: "kept for its uncertainty",
    DROPPED: "confident, but given no region",
}
APART_KEY = {REGION: "read at full resolution", LIVE: "read in every frame"}
"""The legend for `dropout=apart`, where spatial and temporal control have their own regions."""

_WIDTH = 672


def draw(step: Step[Observation], th_conf: float, caption: str) -> RGBImage:
    """Draw one step. Detections count as confident from `th_conf` up.

    The band around a box reaches two standard deviations of its edges to each side.
    """
    rows, columns, _ = step.capture.picture.shape
    zoom = _WIDTH / columns
    size = (_WIDTH, 2 * max(round(rows * zoom / 2), 1))  # H.264 needs even sides.
    smoothing = cv2.INTER_NEAREST if zoom > 1 else cv2.INTER_AREA
    image = cv2.resize(step.capture.picture, size, interpolation=smoothing)

    def outline(canvas: np.ndarray, box: Boxes, colour: tuple[int, ...]) -> None:
        x1, y1, x2, y2 = np.rint(box * zoom).astype(int).tolist()
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour)

    is_confident = step.sight.sampled.scores >= th_conf
    kinds = {
        DROPPED: is_confident & ~step.kept,
        RESCUED: ~is_confident & step.kept,
        CONFIDENT: is_confident & step.kept,
    }
    bands = image.copy()
    for colour, rows_of_kind in kinds.items():
        shown = step.sight.sampled[rows_of_kind]
        for box, rings in zip(shown.boxes, edge_bands(shown.boxes, shown.variance), strict=True):
            cv2.fillPoly(bands, list(np.rint(rings * zoom).astype(np.int32, order="C")), colour)
            for canvas in (image, bands):
                outline(canvas, box, colour)
    image = cv2.addWeighted(image, 0.6, bands, 0.4, 0)
    regions = step.capture.regions
    for region in () if regions.live is None else regions.live:
        outline(image, region, LIVE)
    for region in regions.boxes:
        outline(image, region, REGION)
    image[:22] = image[:22] // 3
    cv2.putText(image, caption, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255))
    return np.asarray(image, np.uint8)


class Film:
    """Write images to an H.264 MP4 file, which browsers play."""

    def __init__(self, path: Path, fps: float) -> None:
        self._file = av.open(path, "w")
        rate = Fraction(fps).limit_denominator(1001)
        options = {"preset": "veryfast", "crf": "26", "threads": "1"}
        self._stream = self._file.add_stream("h264", rate, options)

    def add(self, image: RGBImage) -> None:
        if not (codec := self._stream.codec_context).is_open:
            codec.height, codec.width, _ = image.shape
        self._file.mux(self._stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))

    def close(self) -> None:
        self._file.mux(self._stream.encode())
        self._file.close()
