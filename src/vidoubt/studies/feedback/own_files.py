"""The files that a user's own detector may read, so that a change to one is never missed."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def own_files(detector: Mapping[str, Any]) -> list[Path]:
    """The modules beside its own, and the files and folders that its settings name."""
    spec = find_spec(str(detector["_target_"]).partition(".")[0])
    beside = Path(spec.origin).parent.glob("*.py") if spec and spec.origin else ()
    return sorted({*beside, *_named(detector)})


def _named(value: Any) -> Iterator[Path]:
    if isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _named(each)
    elif isinstance(value, str) and value:
        with suppress(OSError, RuntimeError):  # Other text need not make a valid path.
            path = Path(value).expanduser()
            yield from (each for each in (path, *path.rglob("*")) if each.is_file())
