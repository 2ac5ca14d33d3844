"""The SSD network: a backbone, extra layers, and a linear head on each of their maps."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.anchors import Anchors, anchor_shapes, place_anchors
from vidoubt.models.backbones import Backbone, FeatureMap, Frames
from vidoubt.models.dropout import Dropout

Outputs = Annotated[Tensor, "... anchor offsets_then_logits"]
"""Four box offsets, the background's logit, and one for each class."""

OFFSETS = 4

_WIDEST_EXTRA = 256
_BACKGROUND_PRIOR = 6.0


class SSD(nn.Module):
    """Without `top_down`, the heads read the backbone's own maps, as in the paper.

    With it, each map gets that many channels and hears from the coarser ones.
    """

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
    ) -> None:
        super().__init__()
        self.register_buffer("shapes", anchor_shapes(anchor_sizes, anchor_ratios), persistent=False)
        levels, per_cell, _ = self.shapes.shape
        self.width = OFFSETS + 1 + classes
        self.backbone = backbone
        self.top_down = _TopDown(backbone.channels, top_down) if top_down else nn.Identity()
        channels = [top_down or count for count in backbone.channels]
        self.extras = nn.ModuleList()
        while len(channels) < levels:
            channels.append(width := top_down or _WIDEST_EXTRA)
            self.extras.append(_extra(channels[-2], width))
        self.heads = _heads(channels, per_cell, self.width, background=_BACKGROUND_PRIOR)
        self.variance_heads = _heads(channels, per_cell, self.width) if learn_variance else None

        self.dropout = Dropout("backbone", rate=dropout_rate, whole_channels=dropout_channels)
        for layer in list(self.modules()):
            if isinstance(layer, nn.BatchNorm2d):
                Dropout("spatial", rate=dropout_rate, whole_channels=dropout_channels).follow(layer)

    def features(self, frames: Frames) -> list[FeatureMap]:
        maps: list[FeatureMap] = self.top_down(self.backbone(frames))
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        return maps

    def outputs(self, maps: Sequence[FeatureMap]) -> Outputs:
        return self._read(self.heads, [self.dropout(each) for each in maps])

    def log_variances(self, maps: Sequence[FeatureMap]) -> Outputs | None:
        return self._read(self.variance_heads, maps).clamp(-8, 8) if self.variance_heads else None

    def anchors(self, maps: Sequence[FeatureMap], frames: Frames) -> Anchors:
        return place_anchors(self.shapes, [each.shape[2:] for each in maps], frames.shape[1:3])

    def _read(self, heads: nn.ModuleList, maps: Sequence[FeatureMap]) -> Outputs:
        levels = [
            head(each).permute(0, 2, 3, 1).reshape(len(each), -1, self.width)
            for head, each in zip(heads, maps, strict=True)
        ]
        return torch.cat(levels, dim=1).float()


def margins(outputs: Outputs) -> Annotated[Tensor, "... anchor class"]:
    """Each class's logit over the background's. Its sigmoid bounds the class's score."""
    return outputs[..., OFFSETS + 1 :] - outputs[..., OFFSETS, None]


def margin_variances(log_variances: Outputs) -> Annotated[Tensor, "... anchor class"]:
    variances = log_variances.exp()
    return variances[..., OFFSETS + 1 :] + variances[..., OFFSETS, None]


class _TopDown(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(_layer(count, width, 1) for count in channels)
        self.blends = nn.ModuleList(_layer(width, width, 3) for _ in channels)

    def forward(self, maps: Sequence[FeatureMap]) -> list[FeatureMap]:
        sums = [lateral(each) for lateral, each in zip(self.laterals, maps, strict=True)]
        for fine in reversed(range(len(sums) - 1)):
            rows, columns = sums[fine].shape[2:]
            doubled = functional.interpolate(sums[fine + 1], scale_factor=2)
            sums[fine] = sums[fine] + doubled[..., :rows, :columns]
        return [blend(each) for blend, each in zip(self.blends, sums, strict=True)]


def _extra(inputs: int, outputs: int) -> nn.Module:
    # Padded apart: with its own padding, a strided bfloat16 convolution of a map one cell wide
    # gets garbage gradients on a CPU.
    narrow = _layer(inputs, outputs // 2, 1).append(nn.ZeroPad2d(1))
    return nn.Sequential(narrow, _layer(outputs // 2, outputs, 3, stride=2))


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    padding = kernel // 2 if stride == 1 else 0
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _heads(
    channels: Sequence[int], per_cell: int, width: int, background: float = 0
) -> nn.ModuleList:
    bias = torch.zeros(per_cell, width)
    bias[:, OFFSETS] = background
    heads = [nn.Conv2d(count, per_cell * width, 3, padding=1) for count in channels]
    for head in heads:
        nn.init.normal_(head.weight, std=0.005)
        head.bias = nn.Parameter(bias.flatten().clone())
    return nn.ModuleList(heads)
