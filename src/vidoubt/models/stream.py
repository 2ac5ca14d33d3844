"""A trained network, made fast, on its way through a video."""

from collections import deque
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from vidoubt.arrays import RGBImage
from vidoubt.models.anchors import Anchors
from vidoubt.models.backbones import Frames
from vidoubt.models.hardware import DTYPES, pick_device, pick_precision
from vidoubt.models.packing import pack
from vidoubt.models.ssd import SSD, Maps, Outputs


@torch.no_grad()
def folded(network: SSD) -> SSD:
    """A copy on the CPU. An architecture whose layers do not pair up in order stays unfolded."""
    plain, fast = (deepcopy(network).cpu().eval() for _ in range(2))
    waiting = None
    for name, layer in list(fast.named_modules()):
        if isinstance(layer, nn.Conv2d):
            waiting = name, layer
        elif isinstance(layer, nn.BatchNorm2d) and waiting:
            (place, convolution), waiting = waiting, None
            if convolution.out_channels == layer.num_features:
                fast.set_submodule(place, fuse_conv_bn_eval(convolution, layer))
                # timm's batch norm may include its activation.
                rest = [getattr(layer, part) for part in ("act", "dropout") if hasattr(layer, part)]
                fast.set_submodule(name, nn.Sequential(*rest))
    probe = 255 * torch.rand(1, 64, 64, 3 * network.backbone.images, generator=torch.Generator())
    before, after = (
        each.outputs(each.aggregate([each.features(probe)] * each.frames)) for each in (plain, fast)
    )
    return fast if torch.allclose(before, after, rtol=1e-3, atol=1e-3) else plain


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

    def advance(self, picture: RGBImage) -> Pass:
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
