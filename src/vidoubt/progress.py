"""Progress with time left, readable in a terminal and in a cluster's log file."""

import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm


def progress_bar(description: str, total: int, done: int = 0) -> tqdm:
    """A bar that work which ends within seconds never shows."""
    in_terminal = sys.stderr.isatty()
    seconds = 0.5 if in_terminal else 15
    return tqdm(
        desc=description,
        total=total,
        initial=done,
        leave=False,
        bar_format=None if in_terminal else "{l_bar}{r_bar}\n",
        delay=seconds,
        mininterval=seconds,
        maxinterval=2 * seconds,
        smoothing=0.02,
    )


def progress[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    with progress_bar(description, total) as bar:
        for item in items:
            yield item
            bar.update()
