"""The stage cache: each result is built once, and found again by all that it depends on."""

import inspect
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, Concatenate, Protocol, runtime_checkable

from filelock import FileLock, Timeout

from vidoubt.errors import InputError
from vidoubt.seeding import repeatable
from vidoubt.store import entries
from vidoubt.store.source import edited_files, find_code, is_ours

log = logging.getLogger(__name__)

type Stage[**Arguments] = Callable[Concatenate[Path, Arguments], None]
"""A module-level function that writes its results into the folder it is given first."""

_SILENT_WAIT = 10


@runtime_checkable
class Keyed(Protocol):
    """A stage's argument that is neither plain data nor a path."""

    def cache_key(self) -> Any:
        """Return the plain data and paths that identify it."""


def unkeyed[Function: Callable[..., None]](*names: str) -> Callable[[Function], Function]:
    """Mark the arguments of a stage that cannot change its result, such as a logger."""

    def mark(stage: Function) -> Function:
        vars(stage)["unkeyed"] = names
        return stage

    return mark


class StageCache:
    """Runs stages, and keeps their results under `root`.

    A result's key covers the stage's arguments, the source of its module with all that it imports,
    the code behind any `_target_` among the arguments, and the versions of numerical libraries.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> def greet(folder: Path, *, name: str) -> None:
        ...     print("running")
        ...     (folder / "greeting.txt").write_text(f"Hello, {name}", "utf-8")
        >>> with TemporaryDirectory() as root:
        ...     for _ in range(2):
        ...         folder = StageCache(Path(root)).run(greet, name="Ada")
        ...     (folder / "greeting.txt").read_text("utf-8")
        running
        'Hello, Ada'
    """

    def __init__(self, root: Path) -> None:
        self.root = root.expanduser().resolve()
        self._manifests: dict[Path, entries.Manifest] = {}

    @property
    def served(self) -> dict[str, str]:
        """The digest of each entry that was asked for, by its place under the root."""
        return {
            folder.relative_to(self.root).as_posix(): digest(manifest)
            for folder, manifest in self._manifests.items()
        }

    def run[**Arguments](
        self, stage: Stage[Arguments], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Path:
        """Return the folder that `stage(folder, *args, **kwargs)` fills, running it if need be.

        The arguments are plain data, `Keyed` objects and paths. A file or another stage's folder
        counts by its content, so a stage that is rebuilt with the same result spares later ones.
        """
        function = inspect.unwrap(stage)
        if not inspect.isfunction(function) or function.__closure__:
            raise TypeError(
                f"{stage!r} has state that no key would cover. A stage is a module-level function "
                "that gets all it needs as arguments."
            )
        skipped = vars(stage).get("unkeyed", ())
        arguments = self._plain([args, {k: v for k, v in kwargs.items() if k not in skipped}])
        targets = list(find_targets(arguments))
        code = find_code([stage.__module__, *code_names(targets)])
        foreign = [each for each in targets if not is_ours(str(each["_target_"]))]
        named = [file for path in named_paths(foreign) for file in self._files_at(path)]
        key = digest([stage.__module__, stage.__qualname__, arguments, code, stamp(named)])

        def build(workplace: Path) -> None:
            if edited := next(edited_files(code), None):
                raise InputError(f"{edited} was edited while this ran. Start it again.")
            with repeatable():
                stage(workplace, *args, **kwargs)

        folder = self.root / stage.__name__ / key[: entries.KEY_LENGTH]
        if (manifest := entries.open_entry(folder)) is None:
            manifest = _build_once(folder, build)
        self._manifests[folder] = manifest
        return folder

    def _plain(self, value: Any) -> Any:
        """As JSON data, with a digest in place of each path."""
        match value:
            case None | str() | int() | float():
                return value
            case Keyed():
                return self._plain(value.cache_key())
            case Path():
                return self._path_digest(value)
            case Mapping():
                return {name: self._plain(each) for name, each in value.items()}
            case list() | tuple():
                return list(map(self._plain, value))
        raise TypeError(f"A stage takes plain data and paths, not a {type(value).__name__}.")

    def _path_digest(self, path: Path) -> str:
        if path in self._manifests:
            return digest(self._manifests[path])
        if path.name in self._manifests.get(path.parent, ()):
            return self._manifests[path.parent][path.name]["digest"]
        if path.is_dir():
            return stamp(self._files_at(path))
        return _content_digest(path, stamp([path]))

    def _files_at(self, path: Path) -> list[Path]:
        """The file itself, or those in a folder. One that holds the cache would never rest."""
        if self.root.is_relative_to(path.resolve()):
            return []
        found = sorted(path.rglob("*", recurse_symlinks=True)) if path.is_dir() else [path]
        return [each for each in found if each.is_file() and each.suffix != ".pyc"]


def digest(value: Any) -> str:
    """The SHA-256 of JSON data."""
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def stamp(files: Iterable[Path]) -> str:
    """A digest of the files' places, sizes and times, which is cheaper than one of their content.

    The change time catches a rewrite that keeps the size and restores the modification time.
    """
    found = ((str(path.absolute()), path.stat()) for path in files)
    return digest([(name, at.st_size, at.st_mtime_ns, at.st_ctime_ns) for name, at in found])


@cache
def _content_digest(path: Path, _stamp: str) -> str:
    return entries.file_digest(path)


def find_targets(value: Any) -> Iterator[Mapping[str, Any]]:
    """Yield each node with a `_target_`, at any depth."""
    if isinstance(value, Mapping):
        if "_target_" in value:
            yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for each in value:
            yield from find_targets(each)


def code_names(nodes: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yield each node's `_target_`, and what Hydra's `get_method` and the like would import."""
    for node in nodes:
        yield (target := str(node["_target_"]))
        if target.startswith("hydra.utils.get_"):
            yield from map(str, node.get("_args_") or [node.get("path")])


def named_paths(value: Any) -> Iterator[Path]:
    """Yield each string in the settings that names a file or folder which exists."""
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
