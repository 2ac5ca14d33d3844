"""Run a trained SSD or ACT through a video, one image at a time."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch

from vidoubt.arrays import RGBImage
from vidoubt.errors import InputError
from vidoubt.models.anchors import Anchors, Outputs
from vidoubt.models.backbones import Frames
from vidoubt.models.hardware import DTYPES, pick_device, pick_precision
from vidoubt.models.inference import fuse_batch_norm, prepare_for_inference
from vidoubt.models.ssd import SSD, Maps

Window = deque[Maps]
"""The features of the latest frames."""


class Pass(NamedTuple):
    """One image's forward pass, without dropout."""

    frames: Frames
    """The input, as a batch of one."""
    is_first: bool
    maps: Maps
    """What the heads read."""
    outputs: Outputs
    anchors: Anchors


class Stream:
    """A copy of a network for inference, with the features of a video's latest frames.

    Each image passes the CNN once, however many windows it is in. A video's first image also
    stands in for those before it.
    """

    def __init__(self, network: SSD, *, accelerator: str, precision: str | int) -> None:
        self.device = pick_device(accelerator)
        self.dtype = DTYPES[pick_precision(precision, self.device)]
        self.network = fused(network)
        prepare_for_inference(self.network, self.device, self.dtype)
        self._anchors: dict[tuple[int, ...], Anchors] = {}
        self.restart()

    def restart(self) -> None:
        """Forget the frames so far, before another video."""
        self._window = self.new_window()

    def new_window(self) -> Window:
        return deque(maxlen=self.network.frames)

    def advance(self, image: RGBImage) -> Pass:
        """Run the next image, which must be contiguous and writable."""
        frames, is_first = torch.from_numpy(image).to(self.device)[None], not self._window
        maps, (outputs,) = self.run(frames, self._window)
        if (size := image.shape[:2]) not in self._anchors:
            self._anchors[size] = self.network.anchors(maps, size)
        return Pass(frames, is_first, maps, outputs, self._anchors[size])

    def run(self, frames: Frames, window: Window) -> tuple[Maps, Outputs]:
        """Add the features of a batch of images to `window`, and run the heads on it."""
        network, dtype = self.network, self.dtype
        is_half = dtype.itemsize == 2
        with torch.autocast(self.device.type, dtype if is_half else None, enabled=is_half):
            features = [each.to(dtype) for each in network.features(frames)]
            window.extend([features] * (1 if window else network.frames))
            maps = [each.to(dtype) for each in network.aggregate(window)]
            return maps, network.outputs(maps)


def fused(network: SSD) -> SSD:
    """A copy on the CPU with its batch norm fused, if that keeps its outputs on a random image."""
    noise = 255 * torch.rand(1, 64, 64, 3 * network.backbone.images, generator=torch.Generator())
    return fuse_batch_norm(
        network, lambda each: each.outputs(each.aggregate([each.features(noise)] * each.frames))
    )


def copy_image(image: RGBImage, name: str = "image") -> RGBImage:
    """A contiguous copy of any NumPy view. torch takes no negative strides or read-only memory."""
    copy = np.array(image, order="C")
    if copy.dtype != np.uint8 or copy.ndim != 3 or copy.shape[2] != 3 or not copy.size:
        raise InputError(
            f"{name} must be uint8 of shape (rows, columns, 3), not {copy.dtype} of {copy.shape}."
        )
    return copy
