"""Dropout that is switched by site and never by mode, so that batch norm cannot follow it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    def __init__(self, site: str, *, rate: float, whole_channels: bool) -> None:
        super().__init__()
        self.site, self.rate, self.whole_channels = site, rate, whole_channels
        self.is_on = False

    def forward(self, features: Tensor) -> Tensor:
        if not self.is_on:
            return features
        return features * self.mask(features.shape, like=features)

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


@contextmanager
def dropout_at(network: nn.Module, sites: Collection[str]) -> Iterator[None]:
    layers = [m for m in network.modules() if isinstance(m, Dropout) and m.site in sites]
    for layer in layers:
        layer.is_on = True
    try:
        yield
    finally:
        for layer in layers:
            layer.is_on = False
