"""Compile numba kernels, and bring arrays into the one form that the kernels take.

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
    """Compile a function on its first call, and cache it on disk.

    Kernels are serial, since numba's thread pool kills forked workers. They release the GIL.
    """
    # No other fast-math flag than fused multiply-add: the input checks need NaN to propagate.
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        compiled.enable_caching()
    return compiled


def as_float32(array: NDArray) -> NDArray[np.float32]:
    """Return `array` as read-only, C-contiguous float32, copying only if it must.

    Numba compiles a kernel anew for each type, layout and writability of its arguments.
    """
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
