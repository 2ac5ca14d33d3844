"""Motion cues for the forecaster's input, and a head that moves labels instead of redrawing them.

Both treat all classes alike, so what the network learns from cars also serves poles.
"""

from typing import Annotated

import torch
from torch import Tensor
from torch.nn import functional

from vidoubt.models.softmax import softmax

LabelBatch = Annotated[Tensor, "batch row col"]
Neighbours = Annotated[Tensor, "batch offset row col"]

# The least probability that moving leaves a class, so that the network can still add a new thing.
_FLOOR = 1e-3
# Hidden states lie within ±1, from which small weights could not single out one offset.
_SHARPNESS = 4


def offset_count(reach: tuple[int, int]) -> int:
    return (2 * reach[0] + 1) * (2 * reach[1] + 1)


def neighbours(labels: LabelBatch, reach: tuple[int, int]) -> Neighbours:
    """The labels within `reach` rows and columns of each pixel; the frame's edge is repeated."""
    rows, cols = reach
    padded = functional.pad(labels, (cols, cols, rows, rows), mode="replicate")
    return padded.unfold(1, labels.shape[1], 1).unfold(2, labels.shape[2], 1).flatten(1, 2)


def motion_cues(labels: LabelBatch, earlier: Neighbours) -> Neighbours:
    """For each offset, whether moving explains the pixel better (1) or worse (-1) than resting."""
    matches = (earlier == labels[:, None]).to(torch.int8)
    return matches - matches[:, matches.shape[1] // 2, None]


def moved_logits(
    offset_logits: Neighbours, latest: Neighbours, classes: int
) -> Annotated[Tensor, "batch class row col"]:
    """Log probability of each class if every pixel takes its label from a neighbour."""
    weights = softmax((offset_logits * _SHARPNESS).float(), dim=1)
    batch, _, rows, cols = weights.shape
    floor = weights.new_full((batch, classes, rows, cols), _FLOOR)
    if not weights.is_cpu:
        # A GPU adds in any order. Rounded to the spacing of floats near 1, the terms add exactly.
        floor, weights = floor + 1 - 1, weights + 1 - 1
    return floor.scatter_add(1, latest.long(), weights).log()
