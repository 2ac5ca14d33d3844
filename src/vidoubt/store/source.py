"""Fingerprints of the code that a stage runs: ours, the user's, and their libraries."""

import ast
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from inspect import getmodulename
from pathlib import Path
from typing import NamedTuple

# Those whose upgrade may change a number, by the name under which they are imported.
NUMERICAL = {
    **{name: [name] for name in ("av", "catboost", "crepes", "numba", "numpy", "pandas", "scipy")},
    **{name: [name] for name in ("pycocotools", "timm", "torch", "torchmetrics", "torchvision")},
    "cv2": [
        f"opencv{part}-python{kind}" for part in ("", "-contrib") for kind in ("", "-headless")
    ],
    "lightning_fabric": ["pytorch-lightning"],
    "pytorch_lightning": ["pytorch-lightning"],
    "PIL": ["pillow"],
    "sklearn": ["scikit-learn"],
}

_REQUIRED_NAME = re.compile(r"[\w.-]+")

_providers = cache(metadata.packages_distributions)
_OURS = "vidoubt"
_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD = Path(sysconfig.get_path("stdlib"))
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)
_LOADERS = {"import_module", "__import__", "resolve_name", "spec_from_file_location", "run_path"}


class File(NamedTuple):
    path: Path
    text: bytes


class Analysis(NamedTuple):
    digest: str
    """Comments, docstrings and layout do not count."""
    imports: frozenset[str] = frozenset()
    """Dotted names, wherever in the file they are imported."""
    computes_imports: bool = False
    """It loads code by a name or path that is known only as it runs."""
    extends_path: bool = False
    """It uses `sys.path`, so what it imports may be found only once it has run."""


class Code(NamedTuple):
    sources: dict[str, str]
    """A digest of each module."""
    versions: dict[str, str | None]
    """Of Python, and of the libraries that these modules import."""


def is_ours(name: str) -> bool:
    """Whether a dotted name lies in vidoubt."""
    return _package(name) == _OURS


def find_code(names: Iterable[str]) -> Code:
    """Fingerprint all the code that the dotted `names` lead to by imports, in any package.

    The files are read, not imported, so that a cached job never pays for torch. Only a user's
    module that extends `sys.path` is imported.
    """
    pending = list(names)
    by_source = set(map(_package, pending)) - NUMERICAL.keys()
    code = Code({}, {"python": sysconfig.get_python_version()})
    seen = set()
    while pending:
        name = pending.pop()
        if "." in name:
            pending.append(name.rpartition(".")[0])
        package = _package(name)
        if name in seen or not (spec := _find(package)):
            continue
        seen.add(name)
        if package not in by_source and package != _OURS and _is_library(spec):
            code.versions.update(describe_library(package))
        elif file := _snapshot(package).get(name):
            code.sources[name] = analyse(name, file).digest
            pending += _imports(name, file)
        elif name.endswith(".*"):
            pending += [each for each in _snapshot(package) if each.startswith(name[:-1])]
    return code


def package_digest(package: str) -> str:
    """Digest all of a package's source, comments included."""
    files = _snapshot(package)
    return hashlib.sha256(b"\0".join(files[module].text for module in sorted(files))).hexdigest()


def edited_files(code: Code) -> Iterator[Path]:
    """Yield the files whose code has changed since this process first read their package."""
    for module, digest in code.sources.items():
        path = _snapshot(_package(module))[module].path
        if analyse(module, File(path, path.read_bytes())).digest != digest:
            yield path


def _imports(module: str, file: File) -> list[str]:
    found = analyse(module, file)
    if is_ours(module):  # Upgrading rich or tqdm should not train anything anew.
        return [name for name in found.imports if is_ours(name) or _package(name) in NUMERICAL]
    names, package = list(found.imports), _package(module)
    is_local = not _INSTALLED & set(file.path.parts)
    if found.extends_path and is_local:
        with suppress(Exception):  # The stage will import it too, and report what is wrong.
            import_module(module)
    if found.computes_imports:
        beside = file.path.parent.glob("*.py") if is_local and "." not in module else ()
        names += [*_snapshot(package), *(path.stem for path in beside)]
    return names


def _package(name: str) -> str:
    return name.partition(".")[0]


def _find(package: str) -> ModuleSpec | None:
    """Find a package. None if it is missing or comes with Python."""
    try:
        spec = find_spec(package) if package.isidentifier() else None
    except ValueError:  # It was made at run time, as `__main__` is.
        return None
    if spec and package in sys.stdlib_module_names:  # The user's own may bear such a name.
        is_shadow = spec.has_location and not Path(str(spec.origin)).is_relative_to(_STANDARD)
        return spec if is_shadow else None
    return spec


def _is_library(spec: ModuleSpec) -> bool:
    """Whether it is an installed library, not the user's files or an editable install."""
    places = spec.submodule_search_locations or [str(spec.origin)]
    is_installed = all(_INSTALLED & set(Path(place).parts) for place in places)
    return spec.name in NUMERICAL or (is_installed and is_distributed(spec.name))


@cache
def _snapshot(package: str) -> dict[str, File]:
    """Read all of a package's modules at once: one read later might be newer than the import."""
    spec = find_spec(package)
    assert spec
    paths = {package: Path(spec.origin)} if spec.origin and spec.has_location else {}
    for folder in map(Path, spec.submodule_search_locations or []):
        for path in folder.rglob("[!.]*.*"):
            if path.suffix != ".pyc" and (stem := getmodulename(path)):
                parts = [package, *path.parent.relative_to(folder).parts, stem]
                paths[".".join(parts).removesuffix(".__init__")] = path
    return {
        module: File(path, path.read_bytes()) for module, path in paths.items() if path.is_file()
    }


@cache
def analyse(module: str, file: File) -> Analysis:
    """Digest a source file and list its imports, without running it."""
    try:
        tree = ast.parse(file.text, file.path)
    except SyntaxError:  # Compiled, or broken: importing it will tell.
        return Analysis(hashlib.sha256(file.text).hexdigest())
    parent = module if file.path.stem == "__init__" else module.rpartition(".")[0]
    imports: set[str] = set()
    computes_imports = extends_path = False
    for node in ast.walk(tree):
        match node:
            case _ if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
            case ast.Import(names):
                imports.update(alias.name for alias in names)
            case ast.ImportFrom(origin, names, level):
                with suppress(ImportError):  # A script may try a relative import first.
                    origin = resolve_name("." * level + (origin or ""), parent)
                    imports.update(f"{origin}.{alias.name}" for alias in names)
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments) if name in _LOADERS:
                computes_imports = True
                imports.update(str(each.value) for each in arguments if type(each) is ast.Constant)
            case ast.Attribute(ast.Name("sys"), "path"):
                extends_path = True
    digest = hashlib.sha256(ast.dump(tree).encode()).hexdigest()
    return Analysis(digest, frozenset(imports), computes_imports, extends_path)


def is_distributed(package: str) -> bool:
    return package in NUMERICAL or package in _providers()


def describe_library(package: str) -> dict[str, str | None]:
    """Return the versions that identify an installed library.

    For one that only the user's code imports, add the versions of what it requires, and its files'
    checksums, which change if it is installed anew under one version.
    """
    if package in NUMERICAL:
        return {name: _version(name) for name in NUMERICAL[package]}
    found = {f"files of {name}": _checksum(name, package) for name in _providers()[package]}
    versions: dict[str, str | None] = {}
    pending = list(_providers()[package])
    while pending:
        if (name := pending.pop()) not in versions:
            versions[name] = _version(name)
            pending += _requirements(name) if versions[name] else []
    return versions | found


@cache
def _version(distribution: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=distribution)), None)


@cache
def _requirements(distribution: str) -> list[str]:
    lines = (line for line in metadata.requires(distribution) or [] if "extra ==" not in line)
    return [_REQUIRED_NAME.findall(line)[0] for line in lines]


@cache
def _checksum(distribution: str, package: str) -> str:
    """Digest a distribution's files, leaving out what differs between two installations."""
    record = (metadata.distribution(distribution).read_text("RECORD") or "").splitlines()
    own = [line for line in record if line.startswith((f"{package}/", f"{package}."))]
    return hashlib.sha256("".join(sorted(x for x in own if ".pyc," not in x)).encode()).hexdigest()
