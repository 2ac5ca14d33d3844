"""The one parser for text files with a row of numbers for each box."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from statistics import multimode

import numpy as np
import pandas as pd

from vidoubt.errors import InputError

_WHOLE = ("frame", "track")
_LARGEST = 2**53  # Beyond it, a float no longer holds every whole number.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_TITLES = {
    "frame": r"frame(_?(id|no|number))?",
    "track": r"id|track(_?id)?",
    "class": r"class(_?id)?",
    "x": r"x1?|x_?min|(bb_)?left",
    "y": r"y1?|y_?min|(bb_)?top",
    "w": r"w|(bb_)?width",
    "h": r"h|(bb_)?height",
    "x2": r"x2|x_?max|right",
    "y2": r"y2|y_?max|bottom",
}


def read_rows(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Indexed by line number. Of the `optional` columns it has as many as the file."""
    lines = _lines(path)
    headings = list(takewhile(lambda number: _is_heading(lines[number]), lines))
    titled = [
        _has_titles(lines.pop(number), columns, f"{path}, line {number}") for number in headings
    ]
    if headings and not lines and not any(titled):
        raise InputError(f"{path}, line {headings[0]}: expected rows of {' '.join(columns)}.")
    values = _numbers(path, lines) if lines else np.empty((0, len(columns)))
    names = [*columns, *optional]
    if not len(columns) <= values.shape[1] <= len(names):
        raise InputError(
            f"{path}, line {min(lines)}: expected {' '.join(columns)}, "
            f"but found {values.shape[1]} values."
        )
    rows = pd.DataFrame(values, index=list(lines), columns=names[: values.shape[1]])
    refuse(path, ~(rows.abs() < _LARGEST).all(axis=1), "a value is too large or not a number")
    whole = [name for name in _WHOLE if name in columns]
    for name in whole:
        refuse(path, rows[name] % 1 != 0, f"the {name} is not a whole number")
    if "frame" in columns:
        refuse(path, rows["frame"] < 0, "the frame is negative")
    return rows.astype(dict.fromkeys(whole, np.int64))


def refuse(path: Path, is_bad: pd.Series, fault: str) -> None:
    """Stop at the first bad row, if there is one."""
    if is_bad.any():
        raise InputError(f"{path}, line {is_bad.idxmax()}: {fault}.")


def _lines(path: Path) -> dict[int, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
    lines = (line.rstrip(" \t,;").lstrip(" ") for line in text.replace('"', "").split("\n"))
    return {number: line for number, line in enumerate(lines, start=1) if line}


def _words(line: str) -> list[str]:
    return re.findall(r"[^\s,;#]+", line.lower())


def _is_heading(line: str) -> bool:
    """A first row with a slip in it is still mostly numbers, so it is reported, not skipped."""
    words = _words(line)
    numbers = [word for word in words if _NUMBER.fullmatch(word) or word == "nan"]
    is_from_pandas = len(words) > 4 and words == [str(place) for place in range(len(words))]
    return line.startswith("#") or is_from_pandas or 2 * len(numbers) <= len(words)


def _has_titles(heading: str, columns: Sequence[str], source: str) -> bool:
    """Columns go by position, so a header that says otherwise must not pass."""
    found = [
        name
        for word in _words(heading)
        for name, spellings in _TITLES.items()
        if re.fullmatch(spellings, word)
    ]
    if len(found) < len(columns):
        return False
    if found[: len(columns)] != list(columns):
        raise InputError(f"{source}: the columns must be {' '.join(columns)}, not {heading!r}.")
    return True


def _numbers(path: Path, lines: dict[int, str]) -> np.ndarray:
    first = lines[min(lines)]
    separator = ";" if ";" in first else None if re.search(r"\d\s+[-\d]", first) else ","
    # Where commas do not part the values, they are decimal marks.
    texts = [line if separator == "," else line.replace(",", ".") for line in lines.values()]

    def parse(texts: list[str]) -> np.ndarray | None:
        try:
            return np.loadtxt(texts, delimiter=separator, comments=None, ndmin=2)
        except ValueError:
            return None

    if (values := parse(texts)) is not None:
        return values
    # NumPy is fast, but its message counts rows, not lines.
    counts = [len(text.split(separator)) for text in texts]
    usual = max(multimode(counts))
    bad = next(
        number
        for number, text, count in zip(lines, texts, counts, strict=True)
        if count != usual or parse([text]) is None
    )
    raise InputError(f"{path}, line {bad}: expected {usual} numbers, not {lines[bad]!r:.100}.")
