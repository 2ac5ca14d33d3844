"""Dotted config keys, such as `trainer.epochs`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def flat_items(config: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under the dotted key that overrides it."""
    for name, value in config.items():
        if isinstance(value, Mapping) and value:
            yield from flat_items(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def is_within(key: str, parents: Iterable[str]) -> bool:
    """Whether a key is one of the `parents`, or lies under one."""
    return any(f"{key.lstrip('+')}.".startswith(f"{parent}.") for parent in parents)
