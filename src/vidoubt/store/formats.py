"""Stored tables (Parquet), records (JSON) and bundles (npz), each with its format version."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from vidoubt.errors import InputError

FORMAT_VERSION = 3
"""Format 3 lists a job's files, and marks what needs the user's own code. Formats 2 and 3 have
replicates from a jackknife over held-out units, and format 1 from a bootstrap over blocks."""
VERSION_KEY = "format_version"


class DamagedRecord(InputError):
    """A file that is damaged or another program's, as opposed to one from a later release."""


def check_version(version: int | None, path: Path) -> None:
    """Refuse a file that has no format version, or a later one than this release knows."""
    if not isinstance(version, int):
        raise DamagedRecord(f"{path} was not written by vidoubt: it has no format version.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade vidoubt to open it.")


def write_whole(path: Path, content: bytes) -> None:
    """Write a file atomically: a kill or a full disk leaves it as it was."""
    unfinished = path.with_name(f".{path.name}.new")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    """Write a JSON object, with null for a value that is not finite."""
    text = json.dumps({VERSION_KEY: FORMAT_VERSION, **record})
    defined = json.loads(text, parse_constant=lambda _: None)
    write_whole(path, (json.dumps(defined, indent=1) + "\n").encode())


def read_record(path: Path) -> dict[str, Any]:
    """Read a JSON object that `write_record` wrote."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedRecord(f"{path} is damaged or cut short: {error}") from error
    check_version(record.pop(VERSION_KEY, None) if isinstance(record, dict) else None, path)
    return record


def read_record_if_any(path: Path) -> dict[str, Any]:
    """Read a record, or return an empty one if it is missing, damaged or another program's."""
    try:
        return read_record(path) if path.is_file() else {}
    except FileNotFoundError, DamagedRecord:
        return {}


class TableWriter:
    """Appends rows to a Parquet file, so that a long video's table need not fit in memory."""

    _MOST_WAITING = 100

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: list[pa.Table] = []
        self._writer: pq.ParquetWriter | None = None

    def append(self, rows: pd.DataFrame | dict[str, Any]) -> None:
        """Add rows. A dict of arrays is quicker than a DataFrame for a wide table."""
        is_plain = isinstance(rows, dict)
        self._waiting.append(
            pa.table(rows) if is_plain else pa.Table.from_pandas(rows, preserve_index=False)
        )
        if len(self._waiting) == self._MOST_WAITING:
            self._flush()

    def __enter__(self) -> TableWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self._flush()
        if self._writer:
            self._writer.close()

    def _flush(self) -> None:
        if not self._waiting:
            return
        table = pa.concat_tables(self._waiting)
        table = table.replace_schema_metadata({VERSION_KEY: str(FORMAT_VERSION)})
        self._writer = self._writer or pq.ParquetWriter(self._path, table.schema)
        self._writer.write_table(table, row_group_size=max(len(table), 1))
        self._waiting.clear()


def write_table(path: Path, rows: pd.DataFrame) -> None:
    with TableWriter(path) as writer:
        writer.append(rows)


def read_table(path: Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    return _open_table(path).read(columns).to_pandas()


def read_parts(path: Path) -> Iterator[pd.DataFrame]:
    """Read a table a part at a time. Rows that were appended together stay together."""
    file = _open_table(path)
    return (file.read_row_group(at).to_pandas() for at in range(file.num_row_groups))


def _open_table(path: Path) -> pq.ParquetFile:
    file = pq.ParquetFile(path)
    version = (file.schema_arrow.metadata or {}).get(VERSION_KEY.encode())
    check_version(version and int(version), path)
    return file


Groups = Mapping[str, dict[str, NDArray]]


def write_bundle(path: Path, record: Mapping[str, Any], groups: Groups) -> None:
    """Write a JSON record and named groups of arrays into one `.npz` file, with no pickle."""
    text = json.dumps({VERSION_KEY: FORMAT_VERSION, **record})
    arrays: dict[str, Any] = {
        f"{group}/{name}": array for group in groups for name, array in groups[group].items()
    }
    with path.open("wb") as file:  # Given a name, NumPy would add a suffix.
        np.savez_compressed(file, record=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def open_bundle(path: Path, what: str) -> Iterator[tuple[dict[str, Any], Groups]]:
    """Read a bundle's record and groups. Any error inside the block is blamed on the file."""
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
