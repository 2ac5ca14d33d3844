"""A sensor: read every pixel, but with fewer bits outside the regions."""

from dataclasses import dataclass

import numpy as np

from vidoubt.camera.sensor import Capture, Regions
from vidoubt.data.footage.records import CameraFrame


@dataclass
class CoarseBackground:
    depth: int = 2
    """Bits for each colour of a background pixel."""

    def capture(self, frame: CameraFrame, regions: Regions) -> Capture:
        image = frame["rgb"]
        depths = np.full(image.shape, self.depth, np.uint8)
        for x1, y1, x2, y2 in regions.boxes.round().clip(0).astype(int):
            depths[y1:y2, x1:x2] = 8
        return Capture(image >> (8 - depths) << (8 - depths), int(depths.sum()), regions)
