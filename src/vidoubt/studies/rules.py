"""Say what a config value may be, and name the key of one that is not."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from vidoubt.data.limits import MAX_SIDE
from vidoubt.errors import InputError


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]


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
    return Rule(f"null or {rule.wording}", lambda value: value is None or rule.holds(value))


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
