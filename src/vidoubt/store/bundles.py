"""A JSON record and named groups of arrays in one checksummed file, which holds no pickle."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vidoubt.errors import InputError
from vidoubt.store.formats import FORMAT_VERSION, VERSION_KEY, check_version

Groups = Mapping[str, dict[str, NDArray]]


def write_bundle(path: Path, record: Mapping[str, Any], groups: Groups) -> None:
    text = json.dumps({VERSION_KEY: FORMAT_VERSION, **record})
    arrays: dict[str, Any] = {
        f"{group}/{name}": array for group in groups for name, array in groups[group].items()
    }
    with path.open("wb") as file:  # Given a name, NumPy would add a suffix.
        np.savez_compressed(file, record=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def open_bundle(path: Path, what: str) -> Iterator[tuple[dict[str, Any], Groups]]:
    """Whatever goes wrong while the content is put to use is blamed on the file."""
    if not path.is_file():
        raise InputError(f"{path} should be {what}, but there is no such file.")
    try:
        groups: dict[str, dict[str, NDArray]] = defaultdict(dict)
        with path.open("rb") as raw, np.load(raw, allow_pickle=False) as file:
            record = json.loads(file["record"].tobytes())
            check_version(record.pop(VERSION_KEY, None), path)
            for key in set(file) - {"record"}:
                group, name = key.split("/", 1)
                groups[group][name] = file[key]
        yield record, groups
    except InputError, ImportError, PermissionError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is not {what} saved by vidoubt, or it is damaged or cut short."
        ) from error
