"""Frame numbers that are found on first use, as a cached job opens none of its videos."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any


class LazyNumbers(Sequence[int]):
    """Slices are lazy too, because every job cuts every video to `limit.frames`."""

    def __init__(self, find: Callable[[], Sequence[int]]) -> None:
        self._find = find

    @cached_property
    def _numbers(self) -> Sequence[int]:
        return self._find()

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return LazyNumbers(lambda: self._numbers[at])
        return self._numbers[at]
