"""The SSD network: a backbone, extra layers, and a linear head on each of their maps."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.anchors import Anchors, Outputs, anchor_shapes, place_anchors
from vidoubt.models.backbones import Backbone, FeatureMap, Frames
from vidoubt.models.dropout import Dropout
from vidoubt.models.numerics import widened

Maps = Sequence[FeatureMap]
"""A feature map for each level, finest first."""

_WIDEST_EXTRA = 256
_BACKGROUND_PRIOR = 6.0


class SSD(nn.Module):
    """The Single Shot Detector, in steps: `features`, `aggregate`, then `outputs` and `anchors`.

    Args:
        backbone: Gives the first feature maps. Strided extra layers make the remaining levels.
        classes: Their number, without the background.
        anchor_sizes: In pixels, one more than there are levels.
        anchor_ratios: Width over height.
        top_down: The channels of an FPN. With None the heads read the backbone's own maps, as in
            the paper.
        learn_variance: Whether a second set of heads predicts each output's log variance.
        dropout_rate: At both sites: `HEAD_SITE`, and `spatial` after every batch norm.
        dropout_channels: Whether to drop whole channels.
        frames: How many boxes an anchor predicts.
    """

    HEAD_SITE = "backbone"
    """The name of the dropout right before the heads."""

    shapes: Tensor

    def __init__(
        self,
        *,
        backbone: Backbone,
        classes: int,
        anchor_sizes: Sequence[float],
        anchor_ratios: Sequence[float],
        top_down: int | None,
        learn_variance: bool,
        dropout_rate: float,
        dropout_channels: bool,
        frames: int = 1,
    ) -> None:
        super().__init__()
        self.register_buffer("shapes", anchor_shapes(anchor_sizes, anchor_ratios), persistent=False)
        levels, per_cell, _ = self.shapes.shape
        self.frames, self.offsets = frames, 4 * frames
        self.width = self.offsets + 1 + classes
        self.backbone = backbone
        self.top_down = _FPN(backbone.channels, top_down) if top_down else nn.Identity()
        channels = [top_down or count for count in backbone.channels]
        self.extras = nn.ModuleList()
        while len(channels) < levels:
            channels.append(width := top_down or _WIDEST_EXTRA)
            self.extras.append(_extra(channels[-2], width))
        self.channels = channels
        bias = torch.zeros(per_cell, self.width)
        prior = bias.index_fill(1, torch.tensor(self.offsets), _BACKGROUND_PRIOR)
        self.heads = _heads(channels, prior)
        self.variance_heads = _heads(channels, bias) if learn_variance else None

        kind: dict[str, Any] = {"rate": dropout_rate, "whole_channels": dropout_channels}
        self.dropout = Dropout(self.HEAD_SITE, **kind)
        for layer in list(self.modules()):
            if isinstance(layer, nn.BatchNorm2d):
                Dropout("spatial", **kind).follow(layer)

    def features(self, frames: Frames) -> list[FeatureMap]:
        """Each level's map, for (batch, row, col, rgb) images from 0 to 255."""
        maps: list[FeatureMap] = self.top_down(self.backbone(frames))
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps

    def aggregate(self, window: Sequence[Maps]) -> Maps:
        """Join the features of the latest `frames` frames into the maps that the heads read."""
        return window[-1]

    def outputs(self, maps: Maps) -> Outputs:
        """Box offsets and logits, as (batch, anchor, output)."""
        return self._read(self.heads, [self.dropout(each) for each in maps])

    def log_variances(self, maps: Maps) -> Outputs | None:
        """The learned log variance of each of `outputs`, if the network has any."""
        return self._read(self.variance_heads, maps).clamp(-8, 8) if self.variance_heads else None

    def anchors(self, maps: Maps, size: Sequence[int]) -> Anchors:
        """The anchors of these maps, for images of `size` (rows, columns)."""
        return place_anchors(self.shapes, [each.shape[2:] for each in maps], size)

    def _read(self, heads: nn.ModuleList, maps: Maps) -> Outputs:
        levels = [
            head(each).permute(0, 2, 3, 1).reshape(len(each), -1, self.width)
            for head, each in zip(heads, maps, strict=True)
        ]
        return widened(torch.cat(levels, dim=1))


class _FPN(nn.Module):
    """A feature pyramid network: each map has the coarser ones added, upsampled."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(conv_layer(count, width, 1) for count in channels)
        self.blends = nn.ModuleList(conv_layer(width, width, 3) for _ in channels)

    def forward(self, maps: Maps) -> list[FeatureMap]:
        sums = [lateral(each) for lateral, each in zip(self.laterals, maps, strict=True)]
        for fine in reversed(range(len(sums) - 1)):
            rows, columns = sums[fine].shape[2:]
            doubled = functional.interpolate(sums[fine + 1], scale_factor=2)
            sums[fine] = sums[fine] + doubled[..., :rows, :columns]
        return [blend(each) for blend, each in zip(self.blends, sums, strict=True)]


def _extra(inputs: int, outputs: int) -> nn.Module:
    """The layers that halve a map into the next level's."""
    # The padding is a layer, since with its own, a strided bfloat16 convolution of a map one cell
    # wide gets garbage gradients on a CPU.
    narrow = conv_layer(inputs, outputs // 2, 1).append(nn.ZeroPad2d(1))
    return nn.Sequential(narrow, conv_layer(outputs // 2, outputs, 3, stride=2))


def conv_layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU. It pads only at stride 1."""
    padding = kernel // 2 if stride == 1 else 0
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _heads(channels: Sequence[int], bias: Annotated[Tensor, "shape output"]) -> nn.ModuleList:
    """A 3x3 convolution for each level, which starts out predicting about `bias`."""
    heads = [nn.Conv2d(count, bias.numel(), 3, padding=1) for count in channels]
    for head in heads:
        nn.init.normal_(head.weight, std=0.005)
        head.bias = nn.Parameter(bias.flatten().clone())
    return nn.ModuleList(heads)
