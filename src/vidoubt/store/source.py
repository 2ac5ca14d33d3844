"""Fingerprints of the source code that a stage runs."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)

# Those whose upgrade may change a number, by the name under which they are imported.
_LIBRARIES = {
    **{name: name for name in ("av", "catboost", "crepes", "numba", "numpy", "scipy", "timm")},
    **{name: name for name in ("pytorch_lightning", "torch", "torchmetrics", "torchvision")},
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
}


class _File(NamedTuple):
    path: Path
    text: bytes


def source_digests(names: Iterable[str]) -> dict[str, str]:
    """A digest for each module that the dotted `names` lead to, or import from those packages.

    Nothing is imported, so a cached job never pays for torch. Comments, docstrings and layout
    do not count.
    """
    pending = list(names)
    files = {module: file for name in pending for module, file in _snapshot(_package(name)).items()}
    digests = {}
    while pending:
        name = pending.pop()
        if "." in name:
            pending.append(name.rpartition(".")[0])
        if name in files and name not in digests:
            digests[name], imports = _analyse(name, files[name])
            pending.extend(imports)
    return digests


def library_versions(names: Iterable[str], modules: Iterable[str]) -> dict[str, str | None]:
    """Of the numerical libraries that the dotted `names` lie in, or that the `modules` import."""
    imported = set(map(_package, names)) | {
        _package(name)
        for module in modules
        for name in _analyse(module, _snapshot(_package(module))[module])[1]
    }
    return {name: _version(_LIBRARIES[name]) for name in imported & _LIBRARIES.keys()}


def package_digest(package: str) -> str:
    """Of all its source, to the letter."""
    files = _snapshot(package)
    return hashlib.sha256(b"\0".join(files[module].text for module in sorted(files))).hexdigest()


def edited_files(digests: dict[str, str]) -> Iterator[Path]:
    """Files whose code has changed since this process first read their package."""
    for module, digest in digests.items():
        path = _snapshot(_package(module))[module].path
        if _analyse(module, _File(path, path.read_bytes()))[0] != digest:
            yield path


@cache
def _version(distribution: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=distribution)), None)


def _package(name: str) -> str:
    return name.partition(".")[0]


@cache
def _snapshot(package: str) -> dict[str, _File]:
    """Read whole and once: a module read later might be newer than the one that is imported."""
    spec = find_spec(package)
    if not spec or package in _LIBRARIES:  # A library's version stands for its source.
        return {}
    paths = {package: Path(spec.origin)} if spec.origin and spec.origin.endswith(".py") else {}
    for folder in map(Path, spec.submodule_search_locations or []):
        for path in folder.rglob("[!.]*.py"):
            parts = path.relative_to(folder).with_suffix("").parts
            paths[".".join([package, *parts]).removesuffix(".__init__")] = path
    return {module: _File(path, path.read_bytes()) for module, path in paths.items()}


@cache
def _analyse(module: str, file: _File) -> tuple[str, frozenset[str]]:
    """A module's digest, and the names that it imports."""
    tree = ast.parse(file.text, file.path)
    parent = module if file.path.stem == "__init__" else module.rpartition(".")[0]
    imports: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), parent)
            imports.update(f"{origin}.{alias.name}" for alias in node.names)
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), frozenset(imports)
