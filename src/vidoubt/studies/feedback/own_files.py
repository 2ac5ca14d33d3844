"""The files that a user's own detector may read, so that a change to one is never missed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidoubt.store.cache import named_paths


def own_files(detector: Mapping[str, Any]) -> list[Path]:
    """Those in the folders that its settings name. The cache itself follows a named file."""
    found = {path for folder in named_paths(detector) for path in folder.rglob("*")}
    return sorted(path for path in found if path.is_file() and path.suffix != ".pyc")
