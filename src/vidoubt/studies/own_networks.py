"""Build and load the studies' models, with any `model` or `backbone` of the user's own.

Lightning is imported only inside stages, so that a job whose network is cached never waits for it.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidoubt.errors import InputError
from vidoubt.store.formats import write_record
from vidoubt.studies.building import build, check_node, locate, named_arguments
from vidoubt.studies.config import Node

if TYPE_CHECKING:
    from vidoubt.models.base import StoredModel

Code = dict[str, Node]
"""The user's own `model` or `backbone`: each `_target_`, with the keys that are not vidoubt's."""

STAND_IN_CLASSES = ["first", "second", "third"]
"""For building a model before there is any data."""

_ARGUMENTS = {"model": "network", "backbone": "backbone"}


def build_network[Model: StoredModel](
    kind: type[Model], settings: Mapping[str, Any], code: Code, **arguments: Any
) -> Model:
    """Build a model of vidoubt's, the user's subclass of it, or one around the user's network.

    Args:
        settings: vidoubt's keys under `model`.
        arguments: The model's other arguments.
    """
    with blamed_on(code):
        if _own_subclass(kind, code):
            return build(code["model"], "model", **settings, **arguments)
        if "model" in code:
            arguments["network"] = own_part(code["model"], settings, "model")
        return kind(**settings, **arguments)


def load_network[Model: StoredModel](kind: type[Model], checkpoint: Path, code: Code) -> Model:
    """Open a checkpoint with the classes that the config names, whose keys replace stored ones."""
    arguments: dict[str, Any] = {_ARGUMENTS[key]: factory(code[key], key) for key in code}
    if subclass := _own_subclass(kind, code):
        keywords = arguments.pop("network").keywords
        arguments |= keywords
    with blamed_on(code):
        return (subclass or kind).load(checkpoint, **arguments)


def own_part(node: Node, settings: Mapping[str, Any], key: str) -> partial[Any]:
    """A factory of the user's network, which gets those of our `settings` that it names."""
    from vidoubt.models.base import OFFERED

    named = named_arguments(node, key)
    node = node | {name: each for name, each in settings.items() if name in named}
    supplied = [name for name in OFFERED[_ARGUMENTS[key]] if name not in node]
    check_node(node | {"_partial_": False}, key, supplied)
    return factory(node, key)


def factory(node: Node, key: str) -> partial[Any]:
    """A node as a plain `partial`. Hydra's own cannot be pickled, and hides its keywords."""
    bound = build(node | {"_partial_": True}, key)
    while isinstance(bound.func, partial):
        bound = bound.func
    return partial(bound.func, *bound.args, **bound.keywords)


@contextmanager
def blamed_on(code: Code) -> Iterator[None]:
    """Turn any error into an `InputError` that names the user's classes, if there are any."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not code:
            raise
        names = " with ".join(f"{key}._target_={code[key]['_target_']}" for key in sorted(code))
        raise InputError(f"{names} fails. {type(error).__name__}: {error}") from error


def find_unnamed(folder: Path, *, node: Node, group: str, keys: Sequence[str]) -> None:
    """Stage: list the `keys` that `own_part` would not pass on. A subclass of ours gets all."""
    from vidoubt.models.base import StoredModel

    named = keys if is_subclass(locate(node, group), StoredModel) else named_arguments(node, group)
    write_record(folder / "keys.json", {"unnamed": [key for key in keys if key not in named]})


def is_subclass(target: Any, *kinds: type) -> bool:
    return isinstance(target, type) and issubclass(target, kinds)


def _own_subclass[Model](kind: type[Model], code: Code) -> type[Model] | None:
    """The subclass of `kind` that `model._target_` names. None if it names a bare network."""
    if "model" not in code:
        return None
    target = locate(code["model"], "model")
    if is_subclass(target, kind):
        return target
    if "network" in inspect.signature(kind).parameters:
        return None
    raise InputError(
        f"model._target_={code['model']['_target_']} must be a subclass of {kind.__module__}."
        f"{kind.__name__}. Give a CNN as backbone._target_, and a trained detector as detector=."
    )
