"""Load a pickle that can build only NumPy arrays and plain containers."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from vidoubt.errors import InputError


def load_plain(path: Path) -> object:
    """Python 2's strings are read as latin1, which keeps the bytes of its arrays."""
    try:
        with path.open("rb") as file:
            return _Unpickler(file, encoding="latin1").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path} cannot be loaded: {error}.") from error


def _dtype(*arguments: Any) -> np.dtype:
    dtype: np.dtype = np.dtype(*arguments)
    if dtype.kind not in "biufSU":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, not of numbers or text")
    return dtype


_NUMPY = {
    # NumPy pickles an empty array, then its contents. The class, which could wrap raw memory,
    # is only ever named, so it is withheld.
    "multiarray._reconstruct": lambda *_: np.empty(0),
    "multiarray.scalar": np.float64().__reduce__()[0],
    "numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
}
_ALLOWED = {
    **{f"numpy.{core}.{name}": _NUMPY[name] for core in ("core", "_core") for name in _NUMPY},
    "numpy.ndarray": None,
    "numpy.dtype": _dtype,
    "collections.OrderedDict": OrderedDict,
    # How Python 3 writes bytes for Python 2.
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (asked := f"{module}.{name}") not in _ALLOWED:
            raise pickle.UnpicklingError(
                f"it asks for {asked}, and only NumPy arrays and plain containers are allowed"
            )
        return _ALLOWED[asked]
