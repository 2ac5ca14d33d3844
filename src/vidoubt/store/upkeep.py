"""List a cache's entries, and prune them while no sweep is using it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple
from uuid import uuid4

from filelock import FileLock, Timeout

from vidoubt.errors import InputError
from vidoubt.store import entries

_USERS = ".users"
_GATE = ".gate"
_KEY = "[0-9a-f]" * entries.KEY_LENGTH


class Entry(NamedTuple):
    path: Path
    state: Literal["finished", "unfinished", "damaged"]
    size: int
    last_used: datetime
    has_checkpoint: bool

    @property
    def stage(self) -> str:
        return self.path.parent.name


def list_entries(root: Path) -> list[Entry]:
    """List the entries, least recently used first. Other files under `root` do not count."""
    found = []
    for folder in [*root.glob(f"*/{_KEY}"), *root.glob(f"*/{_KEY}{entries.PARTIAL}")]:
        is_ours = folder.with_suffix(entries.LOCK).exists() or entries.whole_manifest(folder)
        if is_ours and folder.is_dir():
            with suppress(FileNotFoundError):  # A running sweep has just published it.
                found.append(_describe(folder))
    return sorted(found, key=lambda entry: entry.last_used)


def prunable(
    listed: Sequence[Entry], *, unused_since: datetime | None, size: int | None, checkpoints: bool
) -> list[Entry]:
    """Choose the entries that are not whole, those long unused, and the oldest above `size`."""
    candidates = [entry for entry in listed if checkpoints or not entry.has_checkpoint]
    left, chosen = sum(entry.size for entry in listed), []
    for entry in sorted(candidates, key=lambda each: (each.state == "finished", each.last_used)):
        is_old = unused_since is not None and entry.last_used < unused_since
        if entry.state != "finished" or is_old or (size is not None and left > size):
            chosen.append(entry)
            left -= entry.size
    return chosen


def remove(entry: Entry) -> None:
    """Delete an entry. Call it only under `exclusive`."""
    entries.clear(entry.path)
    other = entry.path.with_suffix("" if entry.path.suffix else entries.PARTIAL)
    if not other.exists():
        entry.path.with_suffix(entries.LOCK).unlink(missing_ok=True)


@contextmanager
def in_use(root: Path) -> Iterator[None]:
    """Hold off pruning while the block runs. The system frees the lock of a process that dies."""
    (root / _USERS).mkdir(parents=True, exist_ok=True)
    path = root / _USERS / uuid4().hex
    with FileLock(root / _GATE):
        held = FileLock(path).acquire()
    try:
        with held:
            yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def exclusive(root: Path) -> Iterator[None]:
    """Lock the cache for pruning. Refuses if a sweep is running, and makes a new one wait."""
    with FileLock(root / _GATE):
        for path in root.glob(f"{_USERS}/*"):
            try:
                FileLock(path).acquire(blocking=False).lock.release()
            except Timeout:
                raise InputError(f"A sweep is using {root}. Prune once it has ended.") from None
            path.unlink(missing_ok=True)
        yield


def _describe(folder: Path) -> Entry:
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    is_whole = entries.whole_manifest(folder) is not None
    last_used = max((each.st_mtime for each in files.values()), default=folder.stat().st_mtime)
    return Entry(
        folder,
        "unfinished" if folder.suffix else "finished" if is_whole else "damaged",
        sum(each.st_size for each in files.values()),
        datetime.fromtimestamp(last_used),
        any(path.suffix == ".ckpt" for path in files),
    )
