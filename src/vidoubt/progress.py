"""Progress with time left, readable in a terminal and in a cluster's log file."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items` under a bar, which work that ends within seconds never shows."""
    interactive = sys.stderr.isatty()
    yield from tqdm(
        items,
        desc=description,
        total=total,
        leave=not interactive,
        delay=1 if interactive else 10,
        mininterval=0.2 if interactive else 10,
    )
