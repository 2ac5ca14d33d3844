"""An LSTM cell's elementwise step: from its gates and its cell state to the next states.

Training and GPUs use plain torch. That takes a dozen passes over the gates, which cost a CPU more
than the convolution that makes them, so inference on a CPU has a numba kernel that takes one.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidoubt.jit import kernel
from vidoubt.models.numerics import laid_out, widened

Features = Annotated[Tensor, "batch feature row col"]

_ONE, _TWO = np.float32(1), np.float32(2)
_WIDEST_POWER = np.float32(60)
_LOG2_E = np.float32(math.log2(math.e))
# The Taylor series of 2 ** x, highest power first: exact to float32 within ±1/2.
_POWER_OF_TWO = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))
_BATCH = 1024


class State(NamedTuple):
    """An LSTM's hidden state and cell state."""

    hidden: Features
    cell: Features


def open_gates(gates: Features, cell: Features) -> State:
    """The next states, from the previous `cell` state and the gates before their activations.

    `gates` holds the input, forget and output gates and the candidate, along its channels. Without
    gradients the cell state is at least float32, or rounding would swamp its small changes.
    """
    if torch.is_grad_enabled():
        return _by_torch(gates, cell)
    if gates.is_cpu and gates.dtype in (torch.float32, torch.bfloat16):
        return _by_kernel(laid_out(gates), laid_out(cell.float()))
    hidden, cell = _by_torch(widened(gates), cell)
    return State(hidden.to(gates.dtype), cell)


def _by_torch(gates: Features, cell: Features) -> State:
    # Each gate is made dense, since torch is slow on one that is interleaved with the others.
    input_gate, forget_gate, output_gate, candidate = map(laid_out, gates.chunk(4, dim=1))
    # The bias of 1 makes an untrained cell remember rather than forget.
    cell = (forget_gate + 1).sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
    return State(output_gate.sigmoid() * cell.tanh(), cell)


def _by_kernel(gates: Features, cell: Features) -> State:
    state = State(torch.empty_like(cell, dtype=gates.dtype), torch.empty_like(cell))
    _step(_flat(gates), _flat(cell), _flat(state.hidden), _flat(state.cell), cell.shape[1])
    return state


def _flat(features: Features) -> NDArray:
    """A flat NumPy view. NumPy has no bfloat16, so that type comes as its 16 bits."""
    flat = features.permute(0, 2, 3, 1).view(-1)
    return (flat.view(torch.uint16) if flat.dtype == torch.bfloat16 else flat).numpy()


@kernel
def _step(gates: NDArray, cell: NDArray, hidden: NDArray, following: NDArray, width: int) -> None:
    # A pixel's features are too few for vector instructions, so each gate is first lined up.
    pixels = max(_BATCH // width, 1)
    lined = np.empty((4, pixels * width), gates.dtype)
    input_gate, forget_gate, output_gate, candidate = lined[0], lined[1], lined[2], lined[3]
    for start in range(0, len(cell), pixels * width):
        stop = min(start + pixels * width, len(cell))
        for at in range(0, stop - start, width):
            for gate in range(4):
                source, target = np.uint64(4 * (start + at) + gate * width), np.uint64(at)
                for i in range(np.uint64(width)):
                    lined[gate, target + i] = gates[source + i]
        before, after, output = cell[start:stop], following[start:stop], hidden[start:stop]
        for i in range(len(before)):
            kept = _sigmoid(_read(forget_gate[i]) + _ONE) * before[i]
            after[i] = kept + _sigmoid(_read(input_gate[i])) * _tanh(_read(candidate[i]))
        for i in range(len(before)):
            output[i] = _like(output_gate[i], _sigmoid(_read(output_gate[i])) * _tanh(after[i]))


@kernel
def _read(value: Any) -> np.float32:
    """A float32, from itself or from a bfloat16's bits, which are its upper half."""
    if isinstance(value, np.float32):
        return value
    return np.uint32(value << 16).view(np.float32)


@kernel
def _like(other: Any, value: np.float32) -> Any:
    """`value` in the type of `other`: float32, or a bfloat16's bits."""
    if isinstance(other, np.float32):
        return value
    return np.uint16((np.float32(value).view(np.uint32) + 0x8000) >> 16)


@kernel
def _tanh(x: np.float32) -> np.float32:
    return _TWO * _sigmoid(_TWO * x) - _ONE


@kernel
def _sigmoid(x: np.float32) -> np.float32:
    """The sigmoid by a polynomial, since a call to `exp` would keep the loop from vectorising."""
    power = min(max(-x * _LOG2_E, -_WIDEST_POWER), _WIDEST_POWER)
    whole = np.rint(power)
    rest = np.float32(0)
    for coefficient in _POWER_OF_TWO:
        rest = rest * (power - whole) + coefficient
    return _ONE / (_ONE + rest * np.int32((np.int32(whole) + 127) << 23).view(np.float32))
