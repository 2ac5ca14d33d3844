"""The SSD network: a backbone, extra layers, and a linear head on each of their maps."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.anchors import Anchors, anchor_shapes, place_anchors
from vidoubt.models.backbones import Backbone, FeatureMap, Frames
from vidoubt.models.dropout import BulkDropout, Dropout

Outputs = Annotated[Tensor, "... anchor offsets_then_logits"]
"""Four box offsets for each frame, the background's logit, and one for each class."""
Logits = Annotated[Tensor, "... anchor background_then_classes"]
Maps = Sequence[FeatureMap]
"""One for each level, finest first."""

_WIDEST_EXTRA = 256
_BACKGROUND_PRIOR = 6.0


class SSD(nn.Module):
    """Without `top_down`, the heads read the backbone's own maps, as in the paper.

    With it, each map gets that many channels and hears from the coarser ones. An anchor has a box
    for each of `frames`.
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
        self.top_down = _TopDown(backbone.channels, top_down) if top_down else nn.Identity()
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
                BulkDropout("spatial", **kind).follow(layer)

    def features(self, frames: Frames) -> list[FeatureMap]:
        maps: list[FeatureMap] = self.top_down(self.backbone(frames))
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps

    def aggregate(self, window: Sequence[Maps]) -> Maps:
        """What the heads read, from the features of the latest `frames` frames."""
        return window[-1]

    def outputs(self, maps: Maps) -> Outputs:
        return self._read(self.heads, [self.dropout(each) for each in maps])

    def log_variances(self, maps: Maps) -> Outputs | None:
        return self._read(self.variance_heads, maps).clamp(-8, 8) if self.variance_heads else None

    def anchors(self, maps: Maps, size: Sequence[int]) -> Anchors:
        return place_anchors(self.shapes, [each.shape[2:] for each in maps], size)

    def _read(self, heads: nn.ModuleList, maps: Maps) -> Outputs:
        levels = [
            head(each).permute(0, 2, 3, 1).reshape(len(each), -1, self.width)
            for head, each in zip(heads, maps, strict=True)
        ]
        return torch.cat(levels, dim=1).float()


def margins(logits: Logits) -> Annotated[Tensor, "... anchor class"]:
    """Each class's logit over the background's. Its sigmoid bounds the class's score."""
    return logits[..., 1:] - logits[..., :1]


def margin_variances(log_variances: Logits) -> Annotated[Tensor, "... anchor class"]:
    variances = log_variances.exp()
    return variances[..., 1:] + variances[..., :1]


class _TopDown(nn.Module):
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
    # Padded apart: with its own padding, a strided bfloat16 convolution of a map one cell wide
    # gets garbage gradients on a CPU.
    narrow = conv_layer(inputs, outputs // 2, 1).append(nn.ZeroPad2d(1))
    return nn.Sequential(narrow, conv_layer(outputs // 2, outputs, 3, stride=2))


def conv_layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    padding = kernel // 2 if stride == 1 else 0
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _heads(channels: Sequence[int], bias: Annotated[Tensor, "shape output"]) -> nn.ModuleList:
    heads = [nn.Conv2d(count, bias.numel(), 3, padding=1) for count in channels]
    for head in heads:
        nn.init.normal_(head.weight, std=0.005)
        head.bias = nn.Parameter(bias.flatten().clone())
    return nn.ModuleList(heads)
