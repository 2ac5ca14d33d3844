"""A trained network, made fast, on its way through a video."""

from collections import deque
from typing import NamedTuple

import torch

from vidoubt.arrays import Picture
from vidoubt.models.anchors import Anchors
from vidoubt.models.backbones import Frames
from vidoubt.models.folding import folded
from vidoubt.models.hardware import DTYPES, pick_device, pick_precision
from vidoubt.models.packing import pack
from vidoubt.models.ssd import SSD, Maps, Outputs

Window = deque[Maps]
"""The features of the latest frames."""


class Pass(NamedTuple):
    """One picture's way through the network, without dropout."""

    frames: Frames
    is_first: bool
    maps: Maps
    outputs: Outputs
    anchors: Anchors


class Stream:
    """Each picture passes the CNN once, however many windows it is in.

    A video's first picture also stands in for those before it.
    """

    def __init__(self, network: SSD, *, accelerator: str, precision: str) -> None:
        self.device = pick_device(accelerator)
        self._dtype = DTYPES[pick_precision(precision, self.device)]
        self.network = folded(network)
        pack(self.network, self.device, self._dtype)
        self._anchors: dict[tuple[int, ...], Anchors] = {}
        self.restart()

    def restart(self) -> None:
        self._window = self.new_window()

    def new_window(self) -> Window:
        return deque(maxlen=self.network.frames)

    def advance(self, picture: Picture) -> Pass:
        frames, is_first = torch.tensor(picture, device=self.device)[None], not self._window
        maps, (outputs,) = self.run(frames, self._window)
        if (size := picture.shape[:2]) not in self._anchors:
            self._anchors[size] = self.network.anchors(maps, size)
        return Pass(frames, is_first, maps, outputs, self._anchors[size])

    def run(self, frames: Frames, window: Window) -> tuple[Maps, Outputs]:
        """Adds a batch of pictures to `window`, and reads it."""
        network, dtype = self.network, self._dtype
        with torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32):
            features = [each.to(dtype) for each in network.features(frames)]
            window.extend([features] * (1 if window else network.frames))
            maps = [each.to(dtype) for each in network.aggregate(window)]
            return maps, network.outputs(maps)
