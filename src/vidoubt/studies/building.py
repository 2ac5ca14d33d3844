"""Turn a piece of config into the object that it describes."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from vidoubt.errors import InputError
from vidoubt.studies.rules import check_names


def build(config: Mapping[str, Any], key: str = "") -> Any:
    """Call `_target_` with the other keys. Hydra's `instantiate` would bury our error messages.

    `key` is where the config has them, for messages.
    """
    return bind(config, key)()


def bind(config: Mapping[str, Any], key: str = "") -> Callable[[], Any]:
    """Check the keys against `_target_`'s signature, and leave the call for later."""
    arguments = dict(config)
    name = arguments.pop("_target_")
    try:
        target = pkgutil.resolve_name(name)
        signature = inspect.signature(target)
        if all(each.kind != each.VAR_KEYWORD for each in signature.parameters.values()):
            check_names(key, arguments, signature.parameters, name)
        signature.bind(**arguments)
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(f"_target_: {name} cannot be used: {error}") from error
    return partial(target, **arguments)
