"""The ConvLSTM: one block of encoder and forecaster cells, applied to each input frame in turn."""

from collections.abc import Collection, Sequence
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.gates import Features, State, open_gates
from vidoubt.models.numerics import laid_out, softmax, widened

LabelBatch = Annotated[Tensor, "batch row col"]
Logits = Annotated[Tensor, "batch class row col"]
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


def moved_logits(offset_logits: Neighbours, latest: Neighbours, classes: int) -> Logits:
    """Log probability of each class if every pixel takes its label from a neighbour."""
    weights = softmax(widened(offset_logits * _SHARPNESS), dim=1)
    batch, _, rows, cols = weights.shape
    floor = weights.new_full((batch, classes, rows, cols), _FLOOR)
    if not weights.is_cpu:
        # A GPU adds in any order. Rounded to the spacing of floats near 1, the terms add exactly.
        floor, weights = floor + 1 - 1, weights + 1 - 1
    return floor.scatter_add(1, latest.long(), weights).log()


class Memory(NamedTuple):
    """The recurrent state that one block hands to the next, with the labels that it saw."""

    states: list[State]
    """One for each level, full resolution first."""
    labels: LabelBatch


class Cell(nn.Module):
    """A convolutional LSTM cell. A `state` of None is all zeros."""

    def __init__(self, inputs: int, features: int, kernel: int = 3) -> None:
        super().__init__()
        self.features = features
        self.gates = nn.Conv2d(inputs + features, 4 * features, kernel, padding=kernel // 2)

    def forward(self, inputs: Features, state: State | None) -> State:
        if state is None:
            empty = laid_out(inputs.new_zeros(len(inputs), self.features, *inputs.shape[2:]))
            state = State(empty, empty)
        return open_gates(self.gates(torch.cat([inputs, state.hidden], dim=1)), state.cell)


class ConvLSTM(nn.Module):
    """Forecasts the next label map from those so far.

    Args:
        classes: Their number.
        features: The channels of each level's cells. The first level runs at full resolution, and
            each further one at half that of the one before.
        reach: How many rows and columns a label may move in a frame. The network then also sees
            motion cues, and forecasts by moving the latest labels. With None it predicts plain
            class maps.
        dropout_rate: For the halves that `forward` names.

    >>> network = ConvLSTM(classes=3, features=[4, 4], reach=(1, 1), dropout_rate=0.2)
    >>> memory = None
    >>> for labels in torch.zeros(5, 1, 8, 12, dtype=torch.uint8):
    ...     memory = network(labels, memory)
    >>> network.logits(memory).shape
    torch.Size([1, 3, 8, 12])
    """

    def __init__(
        self,
        *,
        classes: int,
        features: Sequence[int],
        reach: tuple[int, int] | None,
        dropout_rate: float,
    ) -> None:
        super().__init__()
        self.classes, self.reach, self.dropout_rate = classes, reach, dropout_rate
        offsets = offset_count(reach) if reach else 0
        self.embed = nn.Conv2d(classes + offsets, features[0], kernel_size=1)
        self.encoder = nn.ModuleList(
            map(Cell, [features[0], *features[:-1]], features, strict=True)
        )
        self.forecaster = nn.ModuleList(
            map(Cell, [*features[1:], features[-1]], features, strict=True)
        )
        self.head = nn.Conv2d(features[0], classes + offsets, kernel_size=1)

    def forward(
        self, labels: LabelBatch, memory: Memory | None, dropout: Collection[str] = ()
    ) -> Memory:
        """Run one block on (batch, row, col) `labels`; `memory` is None for the first.

        `dropout` names the halves, `encoder` and `forecaster`, whose cells' inputs are dropped.
        """
        features = self.embed(self._input_features(labels, memory.labels if memory else labels))
        states = []
        for level, cell in enumerate(self.encoder):
            if level:
                features = functional.avg_pool2d(features, 2, ceil_mode=True)
            previous = memory.states[level] if memory else None
            states.append(cell(self._drop(features, "encoder" in dropout), previous))
            features = states[level].hidden
        for level in reversed(range(len(states))):
            features = functional.interpolate(features, size=states[level].hidden.shape[2:])
            inputs = self._drop(features, "forecaster" in dropout)
            states[level] = self.forecaster[level](inputs, states[level])
            features = states[level].hidden
        return Memory(states, labels)

    def logits(self, memory: Memory) -> Logits:
        """The forecast of the frame after the last one in `memory`, as (batch, class, row, col)."""
        output = self.head(memory.states[0].hidden).contiguous()
        logits = widened(output[:, : self.classes])
        if not self.reach:
            return logits
        latest = neighbours(memory.labels, self.reach)
        return logits + moved_logits(output[:, self.classes :], latest, self.classes)

    def _input_features(self, labels: LabelBatch, earlier: LabelBatch) -> Features:
        """One-hot labels, followed by the motion cues."""
        classes = torch.arange(self.classes, dtype=labels.dtype, device=labels.device)
        parts = [(labels[:, None] == classes[:, None, None]).to(torch.int8)]
        if self.reach:
            parts.append(motion_cues(labels, neighbours(earlier, self.reach)))
        # Joined row by row, so that a pixel's channels lie close enough to be gathered from cache.
        rows = torch.cat([each.transpose(1, 2) for each in parts], dim=2)
        return laid_out(rows.transpose(1, 2)).to(self.embed.weight.dtype)

    def _drop(self, features: Features, active: bool) -> Features:
        return functional.dropout(features, self.dropout_rate, training=active)
