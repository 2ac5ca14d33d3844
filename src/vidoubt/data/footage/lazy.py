"""Recordings that open their files on first use, as a job seldom reads all of thousands."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import pandas as pd

from vidoubt.data.footage.records import Recording


def lazy_recording(name: str, fps: float, open_labelled: Callable[[], Recording]) -> Recording:
    opened = cache(open_labelled)

    def read_truth() -> pd.DataFrame:
        read = opened().read_truth
        assert read is not None
        return read()

    numbers = _Numbers(lambda: opened().numbers)
    return Recording(
        name, numbers, lambda number: opened().read(number), fps=fps, read_truth=read_truth
    )


class _Numbers(Sequence[int]):
    """Slices are lazy too, because every job cuts every video to `limit.frames`."""

    def __init__(self, find: Callable[[], Sequence[int]]) -> None:
        self._find = find

    def __len__(self) -> int:
        return len(self._find())

    def __iter__(self) -> Iterator[int]:
        return iter(self._find())

    def __getitem__(self, at: int | slice) -> Any:
        return _Numbers(lambda: self._find()[at]) if isinstance(at, slice) else self._find()[at]
