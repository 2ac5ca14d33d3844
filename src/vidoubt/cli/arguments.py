"""Overrides as people type them, and as jobs are labelled by them."""

import re
from collections.abc import Iterable
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString
from hydra.errors import HydraException

Options = dict[str, list[str]]
"""For each overridden key, a `key=value` for each value that it takes."""

_ELEMENT = re.compile(r"[^,\[\]]+")
_PATH_KEY = re.compile(r"(root|dir|checkpoint|file)$")
_NUMBERS = re.compile(r"\d[\d._,eE]*")


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def readable(argument: str) -> str:
    """Mend an override so that Hydra reads it as it was meant.

    What the grammar has no place for is quoted, such as the accent or brackets of a path. A
    `_target_` may be given to any key, whether it has one or not.
    """
    key, _, value = argument.partition("=")
    if key.endswith("._target_") and key[0] not in "+~-":
        return f"++{argument}"
    if _PATH_KEY.search(key) and _NUMBERS.fullmatch(value):  # The folder 1.10 is not 1.1.
        return f"{key}={','.join(map(quoted, value.split(',')))}"
    if not value or key.startswith("-") or _parses(argument):
        return argument

    def element(text: str) -> str:
        return text if _parses(f"key={text}") else quoted(text.strip())

    if value.startswith("["):
        mended = _ELEMENT.sub(lambda match: element(match[0]), value)
    else:
        mended = ",".join(map(element, value.split(",")))
    return f"{key}={mended}" if _parses(f"{key}={mended}") else argument


def by_key(overrides: Iterable[str]) -> dict[str, str]:
    """Map each override's key, without its plus signs, to its value as typed."""
    pairs = (override.partition("=")[::2] for override in overrides)
    return {key.lstrip("+"): value for key, value in pairs}


def search_path(config_dir: str | None, overrides: Iterable[str]) -> list[str]:
    """Express `--config-dir` as an override, since `compose` has no such argument."""
    folders = [quoted(str(Path(config_dir).resolve()))] if config_dir else []
    folders += filter(None, [by_key(overrides).get("hydra.searchpath", "").strip("[]")])
    return [f"hydra.searchpath=[{','.join(folders)}]"] if folders else []


def sweep_options(overrides: Iterable[Override]) -> Options:
    """List each override's values. An interval counts as its two ends."""
    return {override.get_key_element(): _options(override) for override in overrides}


def _options(override: Override) -> list[str]:
    if override.is_delete():
        return [str(override.input_line)]
    if isinstance(interval := override.value(), IntervalSweep):
        values = [str(interval.start), str(interval.end)]
    elif override.is_sweep_override():
        values = list(override.sweep_string_iterator())
    else:
        values = [override.get_value_element_as_str()]
    return [f"{override.get_key_element()}={value}" for value in values]


def _parses(override: str) -> bool:
    try:
        OverridesParser.create().parse_overrides([override])
    except HydraException as error:
        # Hydra explains a wrong call, as of range, but "clips (2)" was never meant as one.
        return "while evaluating" in str(error) and "Unknown function" not in str(error)
    return True
