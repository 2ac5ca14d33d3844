"""The stage cache: each result is built once, and found again by all that it depends on."""

import hashlib
import json
import pkgutil
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from vidoubt.errors import InputError
from vidoubt.store.source import edited_files, source_digests

_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Artifact:
    """A finished stage's folder, or one file, and a digest of its content.

    Later stages are keyed by the digest, so a rebuild with the same outcome spares them.
    """

    path: Path
    digest: str

    @classmethod
    def of_file(cls, path: Path) -> "Artifact":
        with path.open("rb") as file:
            return cls(path, hashlib.file_digest(file, "sha256").hexdigest())

    def file(self, name: str) -> "Artifact":
        """One file of a stage's folder."""
        return Artifact(self.path / name, _manifest(self.path)[name]["digest"])


class StageCache:
    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()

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
        it reads. `unkeyed` arguments must not change the result.
        """
        sources = source_digests([builder, *_targets(arguments)])
        key = _digest([arguments, sources, [_stamp(path) for path in files]])
        folder = self.root / builder.rpartition(".")[2] / key[:20]
        if finished := _open(folder):
            return finished
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if finished := _open(folder):
                return finished
            build = pkgutil.resolve_name(builder)
            if edited := next(edited_files(sources), None):
                raise InputError(f"{edited} was edited while this ran. Start it again.")
            # A killed build's files stay, so that training finds its last checkpoint.
            workplace = folder.with_suffix(".partial")
            workplace.mkdir(exist_ok=True)
            given = {
                name: value.path if isinstance(value, Artifact) else value
                for name, value in arguments.items()
            }
            build(workplace, **given, **(unkeyed or {}))
            return _publish(workplace, folder)


def _publish(workplace: Path, folder: Path) -> Artifact:
    manifest = {
        path.name: {"size": path.stat().st_size, "digest": Artifact.of_file(path).digest}
        for path in workplace.iterdir()
        if path.name != _MANIFEST
    }
    (workplace / _MANIFEST).write_text(json.dumps(manifest))
    if folder.exists():
        shutil.rmtree(folder)
    workplace.rename(folder)
    return Artifact(folder, _digest(manifest))


def _open(folder: Path) -> Artifact | None:
    """None if the entry is missing or has lost part of a file."""
    try:
        manifest = _manifest(folder)
        is_whole = all((folder / name).stat().st_size == f["size"] for name, f in manifest.items())
    except (FileNotFoundError, json.JSONDecodeError):
        return None
    return Artifact(folder, _digest(manifest)) if is_whole else None


def _manifest(folder: Path) -> dict[str, dict[str, Any]]:
    return json.loads((folder / _MANIFEST).read_text())


def _digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=lambda artifact: artifact.digest)
    return hashlib.sha256(text.encode()).hexdigest()


def _stamp(path: Path) -> tuple[str, int, int, int]:
    """The change time catches a rewrite that keeps the size and restores the modification time."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _targets(arguments: Mapping[str, Any]) -> Iterator[str]:
    """Code that the arguments name for the builder to run, such as a meta model's class."""
    for name, value in arguments.items():
        if name == "_target_":
            yield value
        elif isinstance(value, Mapping):
            yield from _targets(value)
