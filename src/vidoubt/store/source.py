"""Fingerprints of the source code that a stage runs."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


class _Source(NamedTuple):
    path: Path
    text: bytes
    digest: str
    imports: frozenset[str]


def source_digests(names: Iterable[str]) -> dict[str, str]:
    """A digest for each module that the dotted `names` lead to, or import from those packages.

    Nothing is imported, so a cached job never pays for torch. Comments, docstrings and layout
    do not count.
    """
    pending = list(names)
    packages = {name.partition(".")[0] for name in pending}
    seen, digests = set(), {}
    while pending:
        name = pending.pop()
        if name in seen or name.partition(".")[0] not in packages:
            continue
        seen.add(name)
        pending.append(name.rpartition(".")[0])
        if source := _read(name):
            digests[name] = source.digest
            pending.extend(source.imports)
    return digests


def edited_since_read(modules: Iterable[str]) -> list[Path]:
    """Files that an import would now find in another state than their digest describes."""
    sources = (_read(name) for name in modules if name not in sys.modules)
    return [each.path for each in sources if each and each.path.read_bytes() != each.text]


@cache
def _read(name: str) -> _Source | None:
    spec = _locate(name)
    if not (spec and spec.origin and spec.origin.endswith(".py")):
        return None
    path = Path(spec.origin)
    text = path.read_bytes()
    tree = ast.parse(text, path)
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
    digest = hashlib.sha256(ast.dump(tree).encode()).hexdigest()
    return _Source(path, text, digest, frozenset(_imports(tree, spec.parent)))


def _locate(name: str) -> ModuleSpec | None:
    """Unlike `find_spec`, leaves a module's parents unimported."""
    parent, _, child = name.rpartition(".")
    if not parent:
        return find_spec(name)
    package = _locate(parent)
    if not (package and package.submodule_search_locations):
        return None
    return PathFinder.find_spec(f"{parent}.{child}", list(package.submodule_search_locations))


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
