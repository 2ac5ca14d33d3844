"""How kernels are compiled.

Numba's cache watches only a kernel's own file, so a kernel must not call one from another file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call: serial, without the GIL, and cached on disk."""
    # Fused multiply-add is the only liberty taken, because validation needs NaN to spread.
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        compiled.enable_caching()
    return compiled


def as_float32(array: NDArray) -> NDArray[np.float32]:
    """The one type in which kernels take a user's array, so that each is compiled only once."""
    with np.errstate(over="ignore"):  # An overflow is reported later, with its place.
        view = np.require(array, np.float32, ["C", "ALIGNED"]).view()
    view.flags.writeable = False
    return view
