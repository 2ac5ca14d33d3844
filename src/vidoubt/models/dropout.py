"""Dropout that is switched by site, not by train and eval mode.

MC dropout needs dropout at test time while batch norm stays in eval mode. So each dropout layer
belongs to a named site, and `dropout_at` turns sites on. `placement` lists each network's sites.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Module):
    """torch's dropout on (batch, channel, row, col) maps, off unless `dropout_at` names `site`.

    With `whole_channels` it drops channels, as `nn.Dropout2d` does.
    """

    def __init__(self, site: str, *, rate: float, whole_channels: bool) -> None:
        super().__init__()
        self.site, self.rate, self.whole_channels = site, rate, whole_channels
        self.is_on = False
        self.spared: Tensor | None = None

    def forward(self, features: Tensor) -> Tensor:
        if not self.is_on:
            return features
        if self.spared is None:
            return self.drop(features)
        # Random numbers are what a CPU spends the time on, so none is drawn for a spared sample.
        is_spared = self.spared.new_zeros(len(features)).index_fill(0, self.spared, 1)
        noisy = is_spared.argsort(stable=True)[: len(features) - len(self.spared)]
        scale = torch.ones_like(features)
        return features * scale.index_copy_(0, noisy, self.drop(scale[: len(noisy)]).clone())

    def drop(self, features: Tensor) -> Tensor:
        """Apply the dropout, whether or not its site is on."""
        dropout = functional.dropout2d if self.whole_channels else functional.dropout
        return dropout(features, self.rate)

    def follow(self, layer: nn.Module) -> None:
        """Act on the output of `layer`. Unlike wrapping it, this keeps its names in checkpoints."""
        layer.add_module("dropout", self)
        layer.register_forward_hook(_drop_output)


def _drop_output(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
    return layer.get_submodule("dropout")(output)


@contextmanager
def dropout_at(
    network: nn.Module, sites: Collection[str], spared: Tensor | None = None
) -> Iterator[None]:
    """Turn on the dropout at `sites` of `network`, within a `with` block.

    `spared` holds the distinct indices of the batch's samples that pass without dropout.

    >>> layer, ones = Dropout("spatial", rate=0.5, whole_channels=False), torch.ones(1, 4, 8, 8)
    >>> with dropout_at(layer, {"spatial"}):
    ...     layer(ones).unique()
    tensor([0., 2.])
    >>> layer(ones).unique()
    tensor([1.])
    """
    layers = [m for m in network.modules() if isinstance(m, Dropout) and m.site in sites]
    for layer in layers:
        layer.is_on, layer.spared = True, spared
    try:
        yield
    finally:
        for layer in layers:
            layer.is_on, layer.spared = False, None
