"""Say which keys a config may have and what their values may be, and name one that is wrong."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from vidoubt.data.images import MAX_SIDE
from vidoubt.errors import InputError

_MOST_LISTED = 20


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]
    is_open: bool = False
    """Whether the keys under this one are passed on, to something that checks them itself."""


class Idle(NamedTuple):
    """Keys that change nothing while a condition holds. Several keys are set apart by spaces."""

    holds: bool
    keys: str
    reason: str
    switches: str = ""
    """The keys that decide it. A command that sets one of them means to turn the part off."""
    only_swept: bool = False
    """Whether a single value may be of use, though no score depends on it."""


ANYTHING = Rule("anything", lambda value: True)
PASSED_ON = Rule("a group of settings", lambda value: type(value) is dict, is_open=True)
TARGET = PASSED_ON._replace(wording="settings with a _target_")
TEXT = Rule("text", lambda value: type(value) is str)
FLAG = Rule("true or false", lambda value: type(value) is bool)
SHARE = Rule("between 0 and 1", lambda value: type(value) is float and 0 < value < 1)


def whole(least: int) -> Rule:
    return Rule(f"a whole number from {least}", lambda value: type(value) is int and value >= least)


def at_least(least: float) -> Rule:
    return Rule(f"a number from {least}", lambda v: type(v) in (int, float) and v >= least)


def one_of(*choices: object) -> Rule:
    return Rule(f"one of {', '.join(map(str, choices))}", lambda value: value in choices)


def optional(rule: Rule) -> Rule:
    return Rule(f"null or {rule.wording}", lambda v: v is None or rule.holds(v), rule.is_open)


def list_of(rule: Rule, least: int = 0, most: int = sys.maxsize) -> Rule:
    def holds(value: Any) -> bool:
        return type(value) is list and least <= len(value) <= most and all(map(rule.holds, value))

    length = f" of {least}{'' if least == most else ' or more'}" if least else ""
    return Rule(f"a list{length}, each {rule.wording}", holds)


POSITIVE = Rule("a number above 0", lambda value: at_least(0).holds(value) and value > 0)
UNIT = Rule("a number from 0 to 1", lambda value: at_least(0).holds(value) and value <= 1)
SIDE = Rule(f"a whole number from 1 to {MAX_SIDE}", lambda v: whole(1).holds(v) and v <= MAX_SIDE)
SIZE = list_of(SIDE, least=2, most=2)


def flat_items(config: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under the dotted key that overrides it."""
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from flat_items(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def check_rules(config: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for key, value in flat_items(config):
        if key in rules and not rules[key].holds(value):
            raise InputError(f"{key} must be {rules[key].wording}, not {value!r}.")


def unknown_keys(
    config: Mapping[Any, Any], rules: Mapping[str, Rule], prefix: str = ""
) -> Iterator[str]:
    for name, value in config.items():
        key = f"{prefix}{name}"
        if key in rules and rules[key].is_open:
            continue
        # A group's empty file leaves an empty table at the top, which sets nothing.
        if isinstance(value, Mapping) and (value or not prefix):
            yield from unknown_keys(value, rules, f"{key}.")
        elif key not in rules:
            yield key


def check_names(parent: str, names: Iterable[Any], known: Collection[str], reader: str) -> None:
    prefix = f"{parent}." if parent else ""
    for name in names:
        if name not in known:
            raise unknown_key(f"{prefix}{name}", [f"{prefix}{each}" for each in known], reader)


def unknown_key(key: str, known: Collection[str], reader: str) -> InputError:
    """Suggests a key whose last part is spelled alike, or else lists those beside it."""
    parent, _, name = key.rpartition(".")
    beside = sorted(each for each in known if each.rpartition(".")[0] == parent)
    by_name = {each.rpartition(".")[2]: each for each in reversed([*beside, *known])}
    if close := get_close_matches(name, by_name, n=1, cutoff=0.75):
        hint = f" Did you mean {by_name[close[0]]}?"
    elif parent and 0 < len(beside) <= _MOST_LISTED:
        hint = f" Under {parent} are {', '.join(each.rpartition('.')[2] for each in beside)}."
    else:
        hint = ""
    return InputError(f"{key} is not a setting of {reader}.{hint}")
