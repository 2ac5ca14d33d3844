"""The ConvLSTM: one block of encoder and forecaster cells, applied to each input frame in turn."""

from collections.abc import Collection, Sequence
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.models.gates import Features, State, channels_last, open_gates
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


Logits = Annotated[Tensor, "batch class row col"]


class Memory(NamedTuple):
    """What one block hands to the next."""

    states: list[State]
    """One for each level, full resolution first."""
    labels: LabelBatch


class Cell(nn.Module):
    def __init__(self, inputs: int, features: int, kernel: int = 3) -> None:
        super().__init__()
        self.features = features
        self.gates = nn.Conv2d(inputs + features, 4 * features, kernel, padding=kernel // 2)

    def forward(self, inputs: Features, state: State | None) -> State:
        if state is None:
            empty = channels_last(inputs.new_zeros(len(inputs), self.features, *inputs.shape[2:]))
            state = State(empty, empty)
        return open_gates(self.gates(torch.cat([inputs, state.hidden], dim=1)), state.cell)


class ConvLSTM(nn.Module):
    """Level 0 runs at full resolution and each further level at half that of the one above.

    With a `reach`, the network also sees motion cues and forecasts by moving the latest labels
    by up to that many rows and columns. Without one it sees and draws plain class maps.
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
        """Run one block. `dropout` names the halves whose cells' inputs are dropped."""
        flowing = self.embed(self._describe(labels, memory.labels if memory else labels))
        states = []
        for level, cell in enumerate(self.encoder):
            if level:
                flowing = functional.avg_pool2d(flowing, 2, ceil_mode=True)
            previous = memory.states[level] if memory else None
            states.append(cell(self._drop(flowing, "encoder" in dropout), previous))
            flowing = states[level].hidden
        for level in reversed(range(len(states))):
            flowing = functional.interpolate(flowing, size=states[level].hidden.shape[2:])
            inputs = self._drop(flowing, "forecaster" in dropout)
            states[level] = self.forecaster[level](inputs, states[level])
            flowing = states[level].hidden
        return Memory(states, labels)

    def logits(self, memory: Memory) -> Logits:
        """The forecast of the frame after the last one in `memory`."""
        output = self.head(memory.states[0].hidden).contiguous()
        logits = output[:, : self.classes].float()
        if not self.reach:
            return logits
        latest = neighbours(memory.labels, self.reach)
        return logits + moved_logits(output[:, self.classes :], latest, self.classes)

    def _describe(self, labels: LabelBatch, earlier: LabelBatch) -> Features:
        classes = torch.arange(self.classes, dtype=labels.dtype, device=labels.device)
        parts = [(labels[:, None] == classes[:, None, None]).to(torch.int8)]
        if self.reach:
            parts.append(motion_cues(labels, neighbours(earlier, self.reach)))
        # Joined row by row, so that a pixel's channels lie close enough to be gathered from cache.
        rows = torch.cat([each.transpose(1, 2) for each in parts], dim=2)
        return channels_last(rows.transpose(1, 2)).to(self.embed.weight.dtype)

    def _drop(self, features: Features, active: bool) -> Features:
        return functional.dropout(features, self.dropout_rate, training=active)
