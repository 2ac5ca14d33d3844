"""How kernels are compiled.

Numba's cache watches only a kernel's own file, so a kernel must not call one from another file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
"""Every float16, by its bits. Looking one up is several times faster than NumPy's cast."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call: serial, without the GIL, and cached on disk."""
    # Fused multiply-add is the only liberty taken, because validation needs NaN to spread.
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        compiled.enable_caching()
    return compiled


def as_float32(array: NDArray) -> NDArray[np.float32]:
    """The one type in which kernels take a user's array, so that each is compiled only once."""
    if array.dtype == np.float16:
        array = _widen(array.flatten().view(np.uint16), _HALVES).reshape(array.shape)
    with np.errstate(over="ignore"):  # An overflow is reported later, with its place.
        view = np.require(array, np.float32, ["C", "ALIGNED"]).view()
    view.flags.writeable = False
    return view


@kernel
def _widen(bits: NDArray[np.uint16], halves: NDArray[np.float32]) -> NDArray[np.float32]:
    values = np.empty(len(bits), np.float32)
    for i in range(len(bits)):
        values[i] = halves[bits[i]]
    return values
