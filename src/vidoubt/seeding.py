"""Seed the global random generators, which only users' code draws from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_globals(seed: int) -> None:
    """Seed Python's `random` and NumPy's `np.random`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


@contextmanager
def repeatable() -> Iterator[None]:
    """Give the block the same global draws every time, and the caller its own state back."""
    pythons, numpys = random.getstate(), np.random.get_state()  # noqa: NPY002
    seed_globals(0)
    try:
        yield
    finally:
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002
