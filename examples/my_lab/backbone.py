"""A detector's backbone: three strided convolutions."""

from itertools import pairwise

from torch import nn


def plain_cnn(in_channels: int, width: int = 32) -> nn.Module:
    """Return a network that gives one feature map, at stride 8."""
    blocks = (
        nn.Sequential(
            nn.Conv2d(narrow, wide, 3, stride=2, padding=1), nn.BatchNorm2d(wide), nn.ReLU()
        )
        for narrow, wide in pairwise([in_channels, width // 2, width, width])
    )
    return nn.Sequential(*blocks)
