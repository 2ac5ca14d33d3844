"""From a network's outputs to the probabilities and boxes that are merged."""

import math
from collections.abc import Sequence

from vidoubt.boxes.merging import Trials
from vidoubt.models.anchors import Anchors, decode
from vidoubt.models.ssd import OFFSETS, Outputs, margins


def candidates(
    outputs: Outputs, anchors: Anchors, frame: Sequence[int], score_floor: float
) -> Trials:
    """The anchors that reach the floor in some trial, as probabilities and boxes in the frame."""
    is_near = (margins(outputs) >= logit(score_floor)).any(dim=2).any(dim=0)
    outputs = outputs[:, is_near]
    boxes = decode(outputs[..., :OFFSETS], anchors[is_near])
    boxes = boxes.clamp(min=0).minimum(boxes.new_tensor([frame[1], frame[0]] * 2))
    # Along a short last axis, softmax is ten times slower.
    probs = outputs[..., OFFSETS:].movedim(2, 0).softmax(dim=0).movedim(0, 2).contiguous()
    return Trials(probs.cpu().numpy(), boxes.cpu().numpy())


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
