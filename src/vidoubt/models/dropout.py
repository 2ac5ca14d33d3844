"""Dropout that is switched by site and never by mode, so that batch norm cannot follow it."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

_STARTS = 2**20


class Dropout(nn.Module):
    def __init__(self, site: str, *, rate: float, whole_channels: bool) -> None:
        super().__init__()
        self.site, self.rate, self.whole_channels = site, rate, whole_channels
        self.is_on = False
        self.spared: Tensor | None = None

    def forward(self, features: Tensor) -> Tensor:
        if not self.is_on:
            return features
        if not (features.is_cpu or self.whole_channels) and self.spared is None:
            return functional.dropout(features, self.rate)  # A GPU draws and drops in one pass.
        mask = self.mask(features.shape, like=features)
        return features * (mask if self.spared is None else mask.index_fill_(0, self.spared, 1))

    def follow(self, layer: nn.Module) -> None:
        """Act on the layer's output, and leave the names of its weights as they are."""
        layer.add_module("dropout", self)
        layer.register_forward_hook(lambda owner, _, output: owner.dropout(output))

    def mask(self, shape: Sequence[int], like: Tensor) -> Tensor:
        """0 where a feature is dropped; elsewhere, what keeps its mean."""
        count, channels, *places = shape
        places = [1, 1] if self.whole_channels else places
        chance = torch.rand(count, *places, channels, device=like.device).permute(0, 3, 1, 2)
        return chance.ge_(self.rate).to(like.dtype).div_(1 - self.rate)


class BulkDropout(Dropout):
    """For every layer of a CNN, where a CPU would take longer over the draws than the layers.

    Each sample's mask is a stretch of one long draw, from a random place on.
    """

    def mask(self, shape: Sequence[int], like: Tensor) -> Tensor:
        if self.whole_channels or like.device.type != "cpu":
            return super().mask(shape, like)
        count, channels, *places = shape
        length = math.prod(shape[1:])
        draw = _long_draw(_STARTS + 2 ** length.bit_length(), self.rate, like.dtype)
        stretches = draw.unfold(0, length, 1).index_select(0, torch.randint(_STARTS, (count,)))
        return stretches.view(count, *places, channels).permute(0, 3, 1, 2)


@cache
def _long_draw(length: int, rate: float, dtype: torch.dtype) -> Tensor:
    chance = torch.rand(length, generator=torch.Generator().manual_seed(length))
    return chance.ge_(rate).to(dtype).div_(1 - rate)


@contextmanager
def dropout_at(
    network: nn.Module, sites: Collection[str], spared: Tensor | None = None
) -> Iterator[None]:
    """`spared` are the samples of a batch that pass untouched."""
    layers = [m for m in network.modules() if isinstance(m, Dropout) and m.site in sites]
    for layer in layers:
        layer.is_on, layer.spared = True, spared
    try:
        yield
    finally:
        for layer in layers:
            layer.is_on, layer.spared = False, None
