"""The stage cache: each result is built once, and found again by all that it depends on."""

import json
import logging
import pkgutil
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vidoubt.errors import InputError
from vidoubt.store import entries
from vidoubt.store.source import edited_files, find_code, is_ours

log = logging.getLogger(__name__)

_SILENT_WAIT = 10


@dataclass(frozen=True)
class Artifact:
    """A finished stage's folder, or one file, and a digest of its content.

    Later stages are keyed by the digest, so a rebuild with the same outcome spares them.
    """

    path: Path
    digest: str

    @classmethod
    def of_file(cls, path: Path) -> Artifact:
        return cls(path, entries.file_digest(path))

    def file(self, name: str) -> Artifact:
        """One file of a stage's folder."""
        return Artifact(self.path / name, entries.read_manifest(self.path)[name]["digest"])


class StageCache:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self.served: dict[str, str] = {}
        """The digest of each entry that was asked for, by its place under the root."""

    def get(
        self,
        builder: str,
        arguments: Mapping[str, Any],
        *,
        files: Iterable[Path] = (),
        unkeyed: Mapping[str, Any] | None = None,
    ) -> Artifact:
        """The folder that `builder(folder, **arguments, **unkeyed)` fills, built if need be.

        `builder` is a function's dotted name, imported only to build. `arguments` hold plain
        data and artifacts, which the builder receives as paths. `files` are the data files that
        it reads, besides those that a user's `_target_` names. `unkeyed` arguments add to the
        others or replace them, and must not change the result.
        """
        targets = list(find_targets(arguments))
        code = find_code([builder, *(str(each["_target_"]) for each in targets)])
        foreign = [each for each in targets if not is_ours(str(each["_target_"]))]
        named = [file for path in named_paths(foreign) for file in self._files_at(path)]
        key = digest([arguments, code, list(map(_stamp, [*files, *named]))])
        place = f"{builder.rpartition('.')[2]}/{key[: entries.KEY_LENGTH]}"

        def build(workplace: Path) -> None:
            function = pkgutil.resolve_name(builder)
            if edited := next(edited_files(code), None):
                raise InputError(f"{edited} was edited while this ran. Start it again.")
            given = {
                name: value.path if isinstance(value, Artifact) else value
                for name, value in arguments.items()
            }
            function(workplace, **given | dict(unkeyed or {}))

        folder = self.root / place
        if (manifest := entries.open_entry(folder)) is None:
            manifest = _build_once(folder, build)
        self.served[place] = digest(manifest)
        return Artifact(folder, self.served[place])

    def _files_at(self, path: Path) -> list[Path]:
        """The file itself, or those in a folder. One that holds the cache would never rest."""
        if self.root.is_relative_to(path.resolve()):
            return []
        found = sorted(path.rglob("*", recurse_symlinks=True)) if path.is_dir() else [path]
        return [each for each in found if each.is_file() and each.suffix != ".pyc"]


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=lambda artifact: artifact.digest)
    return sha256(text.encode()).hexdigest()


def find_targets(value: Any) -> Iterator[Mapping[str, Any]]:
    """The settings that name code to run, such as a meta model's class."""
    if isinstance(value, Mapping):
        if "_target_" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from find_targets(each)


def named_paths(value: Any) -> Iterator[Path]:
    """The files and folders that settings name."""
    if isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from named_paths(each)
    elif isinstance(value, str) and value:
        with suppress(RuntimeError):  # Other text may start with a tilde.
            if (path := Path(value).expanduser()).exists():
                yield path


def _build_once(folder: Path, build: Callable[[Path], None]) -> entries.Manifest:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        if (manifest := entries.open_entry(folder)) is not None:
            return manifest
        workplace = folder.with_suffix(entries.PARTIAL)
        _clear_unless_resumable(workplace)
        workplace.mkdir(exist_ok=True)
        try:
            build(workplace)
            return entries.publish(workplace, folder)
        except Exception:
            # If the disk is full, the next job may fit into what this one leaves.
            _clear_unless_resumable(workplace)
            raise


def _clear_unless_resumable(workplace: Path) -> None:
    if not (workplace / entries.RESUME).exists():
        shutil.rmtree(workplace, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder.with_suffix(entries.LOCK))
    try:
        held = lock.acquire(timeout=_SILENT_WAIT)
    except Timeout:
        log.info("Waiting for %s, which another job is building", folder.parent.name)
        held = lock.acquire()
    with held:
        yield


def _stamp(path: Path) -> tuple[str, int, int, int]:
    """The change time catches a rewrite that keeps the size and restores the modification time."""
    status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
