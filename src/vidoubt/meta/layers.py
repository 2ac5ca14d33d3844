"""The networks' hidden layers, with their gradients written out.

At this size autograd's bookkeeping costs more than the arithmetic. Weights have PyTorch's shapes
and order, and activations have a column for each row, so that an LSTM's gates are contiguous.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.jit import kernel
from vidoubt.meta.history import Windows
from vidoubt.meta.inputs import flat

Floats = NDArray[np.float32]
Units = Annotated[Floats, "unit row"]
Gates = Annotated[Floats, "gate unit row"]
Backward = Callable[[Units], list[Floats]]
"""From the loss's gradient in a layer's output to that in each of its weights."""


def dense(weights: Sequence[Floats], windows: Windows) -> tuple[Units, Backward]:
    matrix, bias = weights
    inputs = flat(windows)
    output = np.maximum(matrix @ inputs.T + bias[:, None], 0)

    def backward(gradient: Units) -> list[Floats]:
        gradient = gradient * (output > 0)
        return [gradient @ inputs, gradient.sum(axis=1)]

    return output, backward


class _Step(NamedTuple):
    inputs: Annotated[Floats, "input row"]
    gates: Gates
    cell_before: Units
    squashed_cell: Units


def lstm(weights: Sequence[Floats], windows: Windows) -> tuple[Units, Backward]:
    """Reads the oldest lag first. A step's inputs are a one, the features and the last output."""
    from_features, from_output, bias, second_bias = weights
    (rows, lags, _), units = windows.shape, from_output.shape[1]
    matrix: Floats = np.column_stack([bias + second_bias, from_features, from_output])
    # A sigmoid is a tanh of half its argument, shifted, so one fast call serves all four gates.
    matrix *= np.array([0.5, 0.5, 1, 0.5], np.float32).repeat(units)[:, None]
    inputs = np.ones((lags, matrix.shape[1], rows), np.float32)
    inputs[:, 1:-units] = windows.transpose(1, 2, 0)[::-1]
    cell, steps = np.zeros((units, rows), np.float32), []
    for index in range(lags):
        own = inputs[index] if index else inputs[0, :-units]
        gates = (matrix[:, : len(own)] @ own).reshape(4, units, rows)
        cell_before, cell = cell, _next_cell(np.tanh(gates, out=gates), cell)
        steps.append(_Step(own, gates, cell_before, np.tanh(cell)))
        output = gates[3] * steps[-1].squashed_cell
        inputs[index + 1 : index + 2, -units:] = output

    def backward(gradient: Units) -> list[Floats]:
        total, in_cell = np.zeros_like(matrix), np.zeros_like(cell)
        for step in reversed(steps):
            in_gates = _gate_gradients(*step[1:], gradient, in_cell).reshape(-1, rows)
            total[:, : len(step.inputs)] += in_gates @ step.inputs.T
            if step is not steps[0]:
                gradient = from_output.T @ in_gates
        return [total[:, 1:-units], total[:, -units:], total[:, 0], total[:, 0]]

    return output, backward


@kernel
def _next_cell(gates: Gates, cell: Units) -> Units:
    """Also turns the tanh of three of the gates into their sigmoid, in place."""
    half, result = np.float32(0.5), np.empty_like(cell)
    for gate in (0, 1, 3):
        values = gates[gate].reshape(-1)
        for at in range(len(values)):
            values[at] = half * values[at] + half
    for unit in range(cell.shape[0]):
        for row in range(cell.shape[1]):
            let_in, keep, new = gates[0, unit, row], gates[1, unit, row], gates[2, unit, row]
            result[unit, row] = keep * cell[unit, row] + let_in * new
    return result


@kernel
def _gate_gradients(
    gates: Gates, cell_before: Units, squashed_cell: Units, in_output: Units, in_cell: Units
) -> Gates:
    """Also takes `in_cell`, the gradient in the cell state, one step back, in place."""
    one, result = np.float32(1), np.empty_like(gates)
    for unit in range(in_cell.shape[0]):
        for row in range(in_cell.shape[1]):
            let_in, keep = gates[0, unit, row], gates[1, unit, row]
            new, let_out = gates[2, unit, row], gates[3, unit, row]
            squashed, shown = squashed_cell[unit, row], in_output[unit, row] * let_out
            held = in_cell[unit, row] + shown * (one - squashed * squashed)
            result[0, unit, row] = held * new * let_in * (one - let_in)
            result[1, unit, row] = held * cell_before[unit, row] * keep * (one - keep)
            result[2, unit, row] = held * let_in * (one - new * new)
            result[3, unit, row] = shown * squashed * (one - let_out)
            in_cell[unit, row] = held * keep
    return result
