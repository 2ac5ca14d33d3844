"""SSD's anchors, and how its outputs encode a box and class scores for each of them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidoubt.boxes.merging import DetectionSamples
from vidoubt.models.backbones import FINEST_STRIDE
from vidoubt.models.numerics import softmax, widened

Anchors = Annotated[Tensor, "... centre_x centre_y width height"]
Corners = Annotated[Tensor, "... frame*xyxy"]
"""A box, or a tubelet's boxes one after another. An anchor stands still through the frames."""
Offsets = Annotated[Tensor, "... frame*4"]
Logits = Annotated[Tensor, "... anchor background_then_classes"]
Outputs = Annotated[Tensor, "... anchor offsets_then_logits"]
"""Four box offsets for each frame, the background's logit, and one for each class."""

# These bring the offsets of matched boxes to about 1.
_CENTRE_UNIT, _SIZE_UNIT = 0.1, 0.2
_MAX_LOG_SCALE = 4


def anchor_shapes(sizes: Sequence[float], ratios: Sequence[float]) -> Tensor:
    """Widths and heights as (level, shape, 2): each ratio at a level's size and at the midpoint.

    That is the geometric mean of its size and the next level's.

    >>> anchor_shapes([4, 16], [1, 4]).tolist()
    [[[4.0, 4.0], [8.0, 2.0], [8.0, 8.0], [16.0, 4.0]]]
    """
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
    """Put `shapes` on each cell of maps sized as in `grids`: by level, row, column and shape."""
    shapes, levels = widened(shapes), []
    for level, grid in enumerate(grids):
        stride = FINEST_STRIDE * 2**level
        starts = [stride * torch.arange(n, dtype=shapes.dtype, device=shapes.device) for n in grid]
        # A last cell that overhangs the frame is centred on the part within it.
        y, x = (
            (start + (start + stride).clamp(max=side)) / 2
            for start, side in zip(starts, frame, strict=True)
        )
        centres = torch.cartesian_prod(y, x).flip(1)[:, None]
        levels.append(torch.cat(torch.broadcast_tensors(centres, shapes[level]), 2).flatten(0, 1))
    return torch.cat(levels)


def encode(boxes: Corners, anchors: Anchors) -> Offsets:
    """Boxes as offsets from their anchors: the centre's shift, and the log of the size's ratio."""
    near, far = boxes.unflatten(-1, (-1, 4)).chunk(2, dim=-1)
    centre, size = anchors[..., None, :].chunk(2, dim=-1)
    shift, scale = ((near + far) / 2 - centre) / size, (far - near) / size
    return torch.cat([shift / _CENTRE_UNIT, scale.log() / _SIZE_UNIT], dim=-1).flatten(-2)


def decode(offsets: Offsets, anchors: Anchors) -> Corners:
    """The inverse of `encode`."""
    shift, scale = offsets.unflatten(-1, (-1, 4)).chunk(2, dim=-1)
    centre, size = anchors[..., None, :].chunk(2, dim=-1)
    centre = centre + shift * _CENTRE_UNIT * size
    half = size * (scale * _SIZE_UNIT).clamp(max=_MAX_LOG_SCALE).exp() / 2
    return torch.cat([centre - half, centre + half], dim=-1).flatten(-2)


def decode_gradient(boxes: Corners, anchors: Anchors) -> Annotated[Tensor, "... frame xywh"]:
    """The derivative of each decoded box's centre and size with respect to their offsets."""
    near, far = boxes.unflatten(-1, (-1, 4)).chunk(2, dim=-1)
    shift = _CENTRE_UNIT * anchors[..., None, 2:].expand_as(near)
    return torch.cat([shift, _SIZE_UNIT * (far - near)], dim=-1)


def margins(logits: Logits) -> Annotated[Tensor, "... anchor class"]:
    """Each class's logit minus the background's. Its sigmoid bounds the class's score."""
    return logits[..., 1:] - logits[..., :1]


def margin_variances(log_variances: Logits) -> Annotated[Tensor, "... anchor class"]:
    """The variances of `margins`, for independent logits with these log variances."""
    variances = log_variances.exp()
    return variances[..., 1:] + variances[..., :1]


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


def may_score(logits: Logits, threshold: float) -> Annotated[Tensor, "anchor"]:
    """Whether some class could score `threshold` in some sample, which is the first axis."""
    return margins(logits).amax(dim=(0, 2)) >= logit(threshold)


def decode_probs(logits: Logits) -> NDArray[np.float32]:
    """The softmax of (sample, anchor, class) logits."""
    # Along a short last axis, softmax is ten times slower.
    return softmax(logits.float().movedim(2, 0), dim=0).movedim(0, 2).contiguous().cpu().numpy()


def decode_boxes(offsets: Offsets, anchors: Anchors, size: Sequence[int]) -> NDArray[np.float32]:
    """`decode`, clipped to an image of `size` (rows, columns)."""
    boxes = decode(offsets, anchors).float().clamp(min=0)
    return (
        boxes.minimum(boxes.new_tensor([size[1], size[0]] * (boxes.shape[-1] // 2))).cpu().numpy()
    )


def decode_samples(
    outputs: Outputs, anchors: Anchors, size: Sequence[int], frames: int
) -> DetectionSamples:
    """(sample, anchor, output) as probabilities, and as boxes in an image of `size`."""
    offsets, logits = outputs.tensor_split([4 * frames], dim=2)
    return DetectionSamples(decode_probs(logits), decode_boxes(offsets, anchors, size))


def candidates(
    outputs: Outputs, anchors: Anchors, size: Sequence[int], threshold: float, frames: int = 1
) -> DetectionSamples:
    """`decode_samples` for only those anchors that may score `threshold`."""
    is_candidate = may_score(outputs[..., 4 * frames :], threshold)
    return decode_samples(outputs[:, is_candidate], anchors[is_candidate], size, frames)
