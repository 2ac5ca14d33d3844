"""The structured config that every study shares, and the check of a config against its schema.

A schema is a dataclass, or a `TypedDict` for a group that is passed on whole. Its annotations give
each key's type and bounds, and pydantic checks them.
"""

import json
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, cast

from annotated_types import Interval
from pydantic import ConfigDict, TypeAdapter, ValidationError

from vidoubt.bounds import Count
from vidoubt.errors import InputError
from vidoubt.keys import flat_items

Node = dict[str, Any]
"""A piece of config with a `_target_`, whose signature is the schema of the other keys."""

_MOST_LISTED = 20
_UNKNOWN = ("unexpected_keyword_argument", "extra_forbidden")


@dataclass(frozen=True, kw_only=True)
class Limit:
    videos: Count | None
    frames: Count | None
    values: Count | None


@dataclass(frozen=True, kw_only=True)
class StudyConfig:
    """The keys of `conf/config.yaml`. A study's schema adds its own to them."""

    study: Node
    name: Any
    launch: str
    seed: Annotated[int, Interval(ge=0, le=2**31)]
    cache_dir: str
    workers: Count | Literal[-1]
    objective: str | list[str] | None
    then: str | None
    limit: Limit
    logger: dict[str, Any]


class Idle(NamedTuple):
    """Keys that change nothing while a condition holds. Several keys are set apart by spaces."""

    holds: bool
    keys: str
    reason: str
    """Ends the sentence "This key changes nothing ..."."""
    switches: str = ""
    """The keys that decide it. A command that sets one of them means to turn the part off."""
    only_swept: bool = False
    """Whether a single value may be of use, though no score depends on it."""


def parse[Parsed](schema: type[Parsed], value: Any, key: str = "", reader: str = "") -> Parsed:
    """Check a config against a schema, and return it as that type.

    Args:
        schema: A dataclass, a `TypedDict`, or any other annotation.
        value: Plain data.
        key: Where the job's config has it, for messages.
        reader: What reads it, for messages.

    Example:
        >>> parse(Limit, {"videos": 0, "frames": None, "values": None}, "limit")
        Traceback (most recent call last):
        vidoubt.errors.InputError: limit.videos should be greater than or equal to 1, not 0.
    """
    if not (faults := list(_faults(schema, value, key))):
        return _adapter(cast(Hashable, schema)).validate_python([value])[0]
    # The studies share config groups, so a whole group may be another study's.
    for missing in (fault.key for fault in faults if fault.is_missing and not key):
        if group := missing.rpartition(".")[0]:
            raise InputError(f"Choose a {group}= that suits {reader}: one with {missing}.")
    if unknown := [fault.key for fault in faults if fault.is_unknown]:
        known = {name for name, _ in flat_items({key: value} if key else value)} - {*unknown}
        raise unknown_key(unknown[0], known, reader or "this part")
    first = faults[0]
    wants = dict.fromkeys(fault.wants for fault in faults if fault.key == first.key)
    found = "" if first.is_missing else f", not {first.value!r}"
    raise InputError(f"{first.key} {' or '.join(wants)}{found}.".replace(" or should ", " or "))


def unknown_keys(schema: type, config: Mapping[str, Any]) -> list[str]:
    """The dotted keys of all values that the schema has no place for."""
    return [fault.key for fault in _faults(schema, config, "") if fault.is_unknown]


def unknown_key(key: str, known: Collection[str], reader: str) -> InputError:
    """An error that suggests a key whose last part is spelled alike, or lists those beside it."""
    parent, _, name = key.rpartition(".")
    beside = sorted(each for each in known if each.rpartition(".")[0] == parent)
    by_name = {each.rpartition(".")[2]: each for each in reversed([*beside, *sorted(known)])}
    if close := get_close_matches(name, by_name, n=1, cutoff=0.75):
        hint = f" Did you mean {by_name[close[0]]}?"
    elif parent and 0 < len(beside) <= _MOST_LISTED:
        hint = f" Under {parent} are {', '.join(each.rpartition('.')[2] for each in beside)}."
    else:
        hint = ""
    return InputError(f"{key} is not a setting of {reader}.{hint}")


class _Fault(NamedTuple):
    key: str
    value: Any
    kind: str
    wants: str

    @property
    def is_unknown(self) -> bool:
        return self.kind in _UNKNOWN

    @property
    def is_missing(self) -> bool:
        return self.kind == "missing"


def _faults(schema: Any, value: Any, key: str) -> Iterator[_Fault]:
    """As JSON, a list may stand for a tuple and a table for a dataclass, but `true` is not 1."""
    try:
        _adapter(schema).validate_json(json.dumps([value], default=str), strict=True)
    except ValidationError as error:
        for each in error.errors():
            kind = each["type"]
            place, found = _follow(value, each["loc"][1:], key)
            if kind in _UNKNOWN:
                yield from (_Fault(*leaf, kind, "") for leaf in flat_items({place: found}))
            elif kind == "missing":
                yield _Fault(f"{place}.{each['loc'][-1]}".lstrip("."), None, kind, "needs a value")
            else:
                yield _Fault(place, found, kind, _in_yaml_words(each["msg"]))


def _follow(value: Any, steps: tuple[int | str, ...], key: str) -> tuple[str, Any]:
    """The key and value that an error's steps lead to. Other steps name a union's member."""
    for step in steps:
        if isinstance(value, Mapping) and step in value:
            key, value = f"{key}.{step}".lstrip("."), value[step]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            key, value = f"{key}[{step}]", value[step]
    return key, value


def _in_yaml_words(message: str) -> str:
    _, should, wants = message.partition("should ")
    wants = (should + wants or message.removeprefix("Value error, ")).partition(" after valid")[0]
    for theirs, ours in {"array": "list", "an object": "a table", "valid ": ""}.items():
        wants = wants.replace(theirs, ours)
    return wants.replace("a integer", "an integer").rstrip(".")


@cache
def _adapter(schema: Any) -> TypeAdapter[Any]:
    """In a list, so that a dataclass takes these settings too."""
    settings = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    return TypeAdapter(list[schema], config=settings)
