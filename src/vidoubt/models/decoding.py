"""From a network's outputs to the probabilities and boxes that are merged."""

import math
from collections.abc import Sequence
from typing import Annotated

from torch import Tensor

from vidoubt.boxes.merging import DetectionSamples
from vidoubt.models.anchors import Anchors, decode
from vidoubt.models.softmax import softmax
from vidoubt.models.ssd import Logits, Outputs, margins


def candidates(
    outputs: Outputs, anchors: Anchors, size: Sequence[int], score_floor: float, frames: int = 1
) -> DetectionSamples:
    """The anchors that reach the floor in some trial, as probabilities and boxes in the frame."""
    is_near = reaching(outputs[..., 4 * frames :], score_floor)
    return decoded(outputs[:, is_near], anchors[is_near], size, frames)


def reaching(logits: Logits, score: float) -> Annotated[Tensor, "anchor"]:
    """Whether some class could have that score in some trial."""
    return (margins(logits) >= logit(score)).any(dim=2).any(dim=0)


def decoded(
    outputs: Outputs, anchors: Anchors, size: Sequence[int], frames: int
) -> DetectionSamples:
    offsets, logits = outputs.tensor_split([4 * frames], dim=2)
    far_corner = offsets.new_tensor([size[1], size[0]] * 2 * frames)
    boxes = decode(offsets, anchors).clamp(min=0).minimum(far_corner)
    # Along a short last axis, softmax is ten times slower.
    probs = softmax(logits.movedim(2, 0), dim=0).movedim(0, 2).contiguous()
    return DetectionSamples(probs.cpu().numpy(), boxes.cpu().numpy())


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
