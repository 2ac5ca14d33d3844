"""The ACT network: an SSD whose heads read several frames' features, joined by an aggregator."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from vidoubt.models.backbones import FeatureMap
from vidoubt.models.convlstm import Cell
from vidoubt.models.ssd import SSD, Maps, conv_layer


class ACT(SSD):
    """The ACtion Tubelet detector (Kalogeiton et al.), over windows of `frames` frames.

    At each level an `aggregator` joins the frames' features: `conv`, `mean` or `lstm`. The
    `temporal` dropout follows it. The other arguments are those of `SSD`.
    """

    HEAD_SITE = "temporal"

    def __init__(self, *, aggregator: str, frames: int, **ssd: Any) -> None:
        super().__init__(frames=frames, **ssd)
        kind = {"conv": _Convolution, "mean": _Mean, "lstm": _LSTM}[aggregator]
        self.aggregators = nn.ModuleList(kind(count, frames) for count in self.channels)

    def aggregate(self, window: Sequence[Maps]) -> Maps:
        levels = zip(*window, strict=True)
        return [join(level) for join, level in zip(self.aggregators, levels, strict=True)]


class _Convolution(nn.Module):
    """A 1x1 convolution over the frames' concatenated features."""

    def __init__(self, channels: int, frames: int) -> None:
        super().__init__()
        self.layer = conv_layer(frames * channels, channels, 1)

    def forward(self, features: Sequence[FeatureMap]) -> FeatureMap:
        return self.layer(torch.cat(tuple(features), dim=1))


class _Mean(nn.Module):
    """The mean over the frames, which is blind to their order."""

    def __init__(self, channels: int, frames: int) -> None:
        super().__init__()

    def forward(self, features: Sequence[FeatureMap]) -> FeatureMap:
        return sum(features[1:], features[0]) / len(features)


class _LSTM(nn.Module):
    """An LSTM at each place of the map, which starts every window from a zero state."""

    def __init__(self, channels: int, frames: int) -> None:
        super().__init__()
        self.cell = Cell(channels, channels, kernel=1)

    def forward(self, features: Sequence[FeatureMap]) -> FeatureMap:
        state = self.cell(features[0], None)
        for each in features[1:]:
            state = self.cell(each, state)
        return state.hidden
