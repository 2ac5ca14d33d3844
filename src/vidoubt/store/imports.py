"""What a source file does and imports, read without running it."""

import ast
import hashlib
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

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


@cache
def analyse(module: str, file: File) -> Analysis:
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
