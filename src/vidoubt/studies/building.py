"""Turn a piece of config into the object that it describes."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from vidoubt.errors import InputError


def build(config: Mapping[str, Any]) -> Any:
    """Call `_target_` with the other keys. Hydra's `instantiate` would bury our error messages."""
    arguments = dict(config)
    name = arguments.pop("_target_")
    try:
        target = pkgutil.resolve_name(name)
        inspect.signature(target).bind(**arguments)
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(f"_target_: {name} cannot be used: {error}") from error
    return target(**arguments)
