"""SSD's anchors, and boxes as offsets from them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import torch
from torch import Tensor

from vidoubt.models.backbones import FINEST_STRIDE

Anchors = Annotated[Tensor, "... centre_x centre_y width height"]
Corners = Annotated[Tensor, "... frame*xyxy"]
"""A box, or a tubelet's boxes one after another. An anchor stands still through the frames."""
Offsets = Annotated[Tensor, "... frame*4"]

# These bring the offsets of matched boxes to about 1.
_CENTRE_UNIT, _SIZE_UNIT = 0.1, 0.2
_LARGEST_LOG_SCALE = 4


def anchor_shapes(sizes: Sequence[float], ratios: Sequence[float]) -> Tensor:
    """(level, shape, 2): each ratio at a level's size, and midway to the next level's."""
    return torch.tensor(
        [
            [
                [side * math.sqrt(ratio), side / math.sqrt(ratio)]
                for side in (size, math.sqrt(size * following))
                for ratio in ratios
            ]
            for size, following in pairwise(sizes)
        ]
    )


def place_anchors(shapes: Tensor, grids: Sequence[Sequence[int]], frame: Sequence[int]) -> Anchors:
    """By level, row, column and shape, for maps of the sizes in `grids`."""
    levels = []
    for level, grid in enumerate(grids):
        stride = FINEST_STRIDE * 2**level
        starts = [stride * torch.arange(cells, device=shapes.device) for cells in grid]
        # A last cell that overhangs the frame is centred on the part within it.
        y, x = (
            (start + (start + stride).clamp(max=side)) / 2
            for start, side in zip(starts, frame, strict=True)
        )
        centres = torch.cartesian_prod(y, x).flip(1)[:, None]
        levels.append(torch.cat(torch.broadcast_tensors(centres, shapes[level]), 2).flatten(0, 1))
    return torch.cat(levels)


def encode(boxes: Corners, anchors: Anchors) -> Offsets:
    near, far = boxes.unflatten(-1, (-1, 4)).chunk(2, dim=-1)
    centre, size = anchors[..., None, :].chunk(2, dim=-1)
    shift, scale = ((near + far) / 2 - centre) / size, (far - near) / size
    return torch.cat([shift / _CENTRE_UNIT, scale.log() / _SIZE_UNIT], dim=-1).flatten(-2)


def slopes(boxes: Corners, anchors: Anchors) -> Annotated[Tensor, "... frame xywh"]:
    """How far a box's centre and size move for a step in their offsets."""
    near, far = boxes.unflatten(-1, (-1, 4)).chunk(2, dim=-1)
    shift = _CENTRE_UNIT * anchors[..., None, 2:].expand_as(near)
    return torch.cat([shift, _SIZE_UNIT * (far - near)], dim=-1)


def decode(offsets: Offsets, anchors: Anchors) -> Corners:
    shift, scale = offsets.unflatten(-1, (-1, 4)).chunk(2, dim=-1)
    centre, size = anchors[..., None, :].chunk(2, dim=-1)
    centre = centre + shift * _CENTRE_UNIT * size
    half = size * (scale * _SIZE_UNIT).clamp(max=_LARGEST_LOG_SCALE).exp() / 2
    return torch.cat([centre - half, centre + half], dim=-1).flatten(-2)
