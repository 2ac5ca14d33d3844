"""Build the object that a piece of config describes, with errors that name the key."""

import inspect
import re
from annotationlib import Format
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, TypeGuard

from hydra.errors import InstantiationException
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS, instantiate

from vidoubt.errors import InputError
from vidoubt.keys import is_within
from vidoubt.store.cache import find_targets
from vidoubt.store.source import is_ours
from vidoubt.studies.config import parse, unknown_key

ANY_ARGUMENT = "**"

_BY_KEYWORD = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_HYDRAS = ("_target_", "_partial_", "_args_", "_recursive_", "_convert_")
_INTERPOLATION = re.compile(r"(\\*)\$\{")


def build(node: Mapping[str, Any], key: str = "", /, **supplied: Any) -> Any:
    """Check a node against its `_target_`, and build it with Hydra's `instantiate`.

    Args:
        node: A `_target_` and its arguments. Those with a `_target_` of their own are built first.
        key: Where the job's config has the node, for messages.
        supplied: Arguments that do not come from config.

    Example:
        >>> build({"_target_": "fractions.Fraction", "numerator": 3}, denominator=6)
        Fraction(1, 2)
    """
    check_node(node, key, supplied)
    bound = _bind(node, key)
    return partial(bound, **supplied) if node.get("_partial_") else bound(**supplied)


def check_node(node: Mapping[str, Any], key: str = "", supplied: Collection[str] = ()) -> None:
    """Refuse a node that its `_target_` cannot take, without calling it.

    The signature gives the keys. The annotations of vidoubt's own targets also give the values'
    types and bounds; those of a user's are not enforced. `supplied` names the arguments that will
    not come from config.
    """
    if "_target_" not in node:
        raise InputError(f"{key} needs a _target_: the class or function that builds it.")
    name, prefix = node["_target_"], f"{key}." if key else ""
    parameters = signature(node, key).parameters
    named = {each.name: each for each in parameters.values() if each.kind in _BY_KEYWORD}
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    for argument, value in node.items():
        if argument in _HYDRAS:
            continue
        if argument in supplied or not (argument in named or takes_any):
            known = [f"{prefix}{each}" for each in named if each not in supplied]
            raise unknown_key(f"{prefix}{argument}", known, name)
        if parts := list(find_targets(value)):
            for part in parts:
                check_node(part, f"{prefix}{argument}")
        elif is_ours(name) and argument in named:
            parse(named[argument].annotation, value, f"{prefix}{argument}", name)
    if not (node.get("_partial_") or node.get("_args_")):
        for each in named.values():
            if each.default is each.empty and each.name not in {*node, *supplied}:
                raise InputError(f"{name} needs {each.name}: add +{prefix}{each.name}=...")


def named_arguments(node: Mapping[str, Any], key: str = "") -> list[str]:
    """List the keyword arguments of a node's `_target_`.

    A class that takes `**kwargs` has those of its bases too. If some are still left over, the list
    ends with `ANY_ARGUMENT`.
    """
    signatures = [signature(node, key)]
    signatures += (
        inspect.signature(base.__init__, annotation_format=Format.FORWARDREF)
        for base in getattr(locate(node, key), "__mro__", ())[1:-1]
    )
    names = []
    for each in signatures:
        kinds = {name: parameter.kind for name, parameter in each.parameters.items()}
        names += [name for name in kinds if kinds[name] in _BY_KEYWORD and name != "self"]
        if inspect.Parameter.VAR_KEYWORD not in kinds.values():
            return names
    return [*names, ANY_ARGUMENT]


def signature(node: Mapping[str, Any], key: str = "") -> inspect.Signature:
    """That of a node's `_target_`. Compiled code may have none, and is taken to accept anything."""
    target = locate(node, key)
    try:
        return inspect.signature(target, annotation_format=Format.FORWARDREF)
    except ValueError:
        return inspect.signature(lambda *args, **kwargs: None)


def locate(node: Mapping[str, Any], key: str = "") -> Any:
    """Import the class or function that a node's `_target_` names."""
    return _bind({"_target_": node.get("_target_")}, key).func


def _bind(node: Mapping[str, Any], key: str) -> partial[Any]:
    """Only what the user typed or keeps in a config folder gets here, so it may name any code."""
    target = str(node["_target_"])
    literal = {"_convert_": "all", **_escaped(node), "_partial_": True}
    try:
        return instantiate(literal, _execution_whitelist_=UNSAFE_DISABLE_EXECUTION_CHECKS)
    except InstantiationException as error:
        cause: BaseException = error
        while isinstance(cause, InstantiationException | ImportError) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, ImportError) and is_ours(target) and not _is_missing(cause, target):
            raise cause from None  # A library's fault, and not this key's.
        raise InputError(_explained(cause, target, key)) from cause


def _explained(cause: BaseException, target: str, key: str) -> str:
    where = f"{key}._target_".lstrip(".")
    if _is_missing(cause, target):
        parent, _, name = str(cause.name).rpartition(".")
        advice = f"{parent} has no {name}." if parent else f"Install {name}, or set PYTHONPATH."
        return f"{where}: {target} cannot be found. {advice}"
    return f"{where}: {target} cannot be used. {type(cause).__name__}: {cause}"


def _is_missing(cause: BaseException, target: str) -> TypeGuard[ModuleNotFoundError]:
    """Whether the target itself is not there, as opposed to something that it imports."""
    return isinstance(cause, ModuleNotFoundError) and is_within(target, [str(cause.name)])


def _escaped(value: Any) -> Any:
    """The config is resolved already, so a `${` in it is text, as in a folder's name."""
    match value:
        case str():
            return _INTERPOLATION.sub(r"\1\1\\${", value)
        case Mapping():
            return {name: _escaped(each) for name, each in value.items()}
        case list():
            return list(map(_escaped, value))
    return value
