"""An LSTM cell's arithmetic: from its gates and its cell state to the next states.

Torch takes a dozen passes over them, which cost a CPU more than the convolution that makes the
gates. So inference there has a kernel that takes one.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vidoubt.jit import kernel

Features = Annotated[Tensor, "batch feature row col"]

_ONE, _TWO = np.float32(1), np.float32(2)
_WIDEST_POWER = np.float32(60)
_LOG2_E = np.float32(math.log2(math.e))
# The Taylor series of 2 ** x, highest power first: exact to float32 within ±1/2.
_POWER_OF_TWO = tuple(np.float32(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))
_BATCH = 1024


class State(NamedTuple):
    hidden: Features
    cell: Features


def open_gates(gates: Features, cell: Features) -> State:
    """In inference the cell state is float32, or rounding would swamp its small changes."""
    if torch.is_grad_enabled():
        return _by_torch(gates, cell, gates.dtype)
    if gates.is_cpu and gates.dtype in (torch.float32, torch.bfloat16):
        return _by_kernel(channels_last(gates), channels_last(cell.float()))
    hidden, cell = _by_torch(gates, cell, torch.float32)
    return State(hidden.to(gates.dtype), cell)


def channels_last(features: Features) -> Features:
    """The memory layout in which convolutions are fastest, with no gaps for other gates."""
    return features.contiguous(memory_format=torch.channels_last)


def _by_torch(gates: Features, cell: Features, dtype: torch.dtype) -> State:
    write, keep, show, candidate = (channels_last(each.to(dtype)) for each in gates.chunk(4, dim=1))
    # The offset makes an untrained cell remember rather than forget.
    cell = (keep + 1).sigmoid() * cell + write.sigmoid() * candidate.tanh()
    return State(show.sigmoid() * cell.tanh(), cell)


def _by_kernel(gates: Features, cell: Features) -> State:
    state = State(torch.empty_like(cell, dtype=gates.dtype), torch.empty_like(cell))
    _step(_flat(gates), _flat(cell), _flat(state.hidden), _flat(state.cell), cell.shape[1])
    return state


def _flat(features: Features) -> NDArray:
    """NumPy has no bfloat16, so that comes as its bits: the upper half of a float32's."""
    flat = features.permute(0, 2, 3, 1).view(-1)
    return (flat.view(torch.uint16) if flat.dtype == torch.bfloat16 else flat).numpy()


@kernel
def _step(gates: NDArray, cell: NDArray, hidden: NDArray, following: NDArray, width: int) -> None:
    # A pixel's features are too few for vector instructions, so each gate is first lined up.
    pixels = max(_BATCH // width, 1)
    lined = np.empty((4, pixels * width), gates.dtype)
    write, keep, show, candidate = lined[0], lined[1], lined[2], lined[3]
    for start in range(0, len(cell), pixels * width):
        stop = min(start + pixels * width, len(cell))
        for at in range(0, stop - start, width):
            for gate in range(4):
                source, target = np.uint64(4 * (start + at) + gate * width), np.uint64(at)
                for i in range(np.uint64(width)):
                    lined[gate, target + i] = gates[source + i]
        before, after, shown = cell[start:stop], following[start:stop], hidden[start:stop]
        for i in range(len(before)):
            kept = _sigmoid(_read(keep[i]) + _ONE) * before[i]
            after[i] = kept + _sigmoid(_read(write[i])) * _tanh(_read(candidate[i]))
        for i in range(len(before)):
            shown[i] = _like(show[i], _sigmoid(_read(show[i])) * _tanh(after[i]))


@kernel
def _read(value: Any) -> np.float32:
    if isinstance(value, np.float32):
        return value
    return np.uint32(value << 16).view(np.float32)


@kernel
def _like(other: Any, value: np.float32) -> Any:
    if isinstance(other, np.float32):
        return value
    return np.uint16((np.float32(value).view(np.uint32) + 0x8000) >> 16)


@kernel
def _tanh(x: np.float32) -> np.float32:
    return _TWO * _sigmoid(_TWO * x) - _ONE


@kernel
def _sigmoid(x: np.float32) -> np.float32:
    """A call to `exp` would keep the loop from vector instructions."""
    power = min(max(-x * _LOG2_E, -_WIDEST_POWER), _WIDEST_POWER)
    whole = np.rint(power)
    rest = np.float32(0)
    for coefficient in _POWER_OF_TWO:
        rest = rest * (power - whole) + coefficient
    return _ONE / (_ONE + rest * np.int32((np.int32(whole) + 127) << 23).view(np.float32))
