"""The one parser for text files with a row of numbers for each box."""

import csv
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from statistics import multimode

import numpy as np
import pandas as pd

from vidoubt.data.files import read_text
from vidoubt.errors import InputError

_VALUE = re.compile(r"[-+−]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|n/a|#[a-z/0]+[!?]|#n/a")
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A)")
_SPELLINGS = {
    "frame": r"frame(id|no|number|index)?",
    "track": r"id|(track|object)(id)?",
    "class": r"(class|category|label)(id)?|cls",
    "x": r"x1?|xmin|(bb)?left",
    "y": r"y1?|ymin|(bb)?top",
    "w": r"w|(bb)?width",
    "h": r"h|(bb)?height",
    "x2": r"x2|xmax|right",
    "y2": r"y2|ymax|bottom",
    "centre": r"c[xy]|[xy]c|[xy]cent(er|re)|cent(er|re)[xy]",
    "score": r"score|conf(idence)?|flag|notignored",
    "seen": r"vis(ibility)?",
    "z": r"(world|w)?z(3d)?",
}


def is_comment(line: str) -> bool:
    return line.startswith("#") and not _SPREADSHEET_ERROR.match(line)


def is_heading(line: str) -> bool:
    """A first row with a slip in it is still mostly values, so it is reported, not skipped."""
    parts = words(line)
    values = [word for word in parts if _VALUE.fullmatch(word.lower())]
    return is_comment(line) or _counts_columns(parts) or 2 * len(values) <= len(parts)


def words(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line if not is_comment(line) else line.lstrip("#"))


def is_header(cells: Sequence[str], columns: Sequence[str]) -> bool:
    named = sum(map(bool, _titles(cells, columns)))
    return len(cells) >= len(columns) and 2 * named >= len(columns)


def find_places(cells: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The column of each of `names` that a header has. If it keeps their order, a title that is
    not known stands for the name in its place."""
    titles = _titles(cells, names)
    places = {title: place for place, title in enumerate(titles) if title}
    if all(title in names and names.index(title) == place for title, place in places.items()):
        usual = zip(names, range(len(cells)), strict=False)
        # Without a class or a z, only the last three of ten columns tell MOT15 from VisDrone.
        if "z" in places:
            unread = ["class", "seen"]
        else:
            unread = ["seen", "z"] if "class" in places or len(cells) < len(names) else []
        places |= {name: place for name, place in usual if name not in unread}
    return {name: places[name] for name in names if name in places}


def doubtful_title(cells: Sequence[str], places: Mapping[str, int], names: Sequence[str]) -> str:
    """An unknown title where MOT has its flag or class. Empty if there is none."""
    titles = _titles(cells, names)
    for offset, name in enumerate(("score",) if "z" in places else ("score", "class"), 1):
        place = places.get("h", len(cells)) + offset
        if name in names and name not in places and place < len(cells) and not titles[place]:
            return cells[place]
    return ""


def _titles(cells: Sequence[str], names: Sequence[str]) -> list[str | None]:
    if _counts_columns(numbered := [cell for cell in cells if cell]):
        return [None] * (len(cells) - len(numbered)) + list(names[: len(numbered)])
    titles: list[str | None] = []
    for cell in cells:
        bare = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", cell.lower())
        found = (name for name, spelling in _SPELLINGS.items() if re.fullmatch(spelling, bare))
        # MOT15 has a second x and y, of the world.
        titles.append(next((name for name in found if name not in titles), None))
    return titles


def _counts_columns(cells: Sequence[str]) -> bool:
    """As pandas does where they have no names. Four numbers could be a box."""
    return len(cells) > 4 and list(cells) == [str(place) for place in range(len(cells))]


# Both are by line number.
Lines = dict[int, str]
Cells = dict[int, list[str]]

_WHOLE = ("frame", "track")
_LARGEST = 2**53  # Beyond it, a float no longer holds every whole number.
_LEAD_IN = re.compile(r"^(?!Unnamed)[#\w ]+:\s*")  # pandas calls its index "Unnamed: 0".
_MARKED = re.compile(r"\d*[.,]\d+")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


def read_rows(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """Indexed by line number. Of the `optional` columns it has those that the file has."""
    lines, names = _lines(path), [*columns, *optional]
    above = list(takewhile(lambda number: is_heading(lines[number]), lines))
    headings = {number: lines.pop(number) for number in above}
    lines = {number: line for number, line in lines.items() if not is_comment(line)}
    separator = _separator(next(iter((lines or headings).values()), ""))
    split = {number: _header_cells(line, separator) for number, line in headings.items()}
    header = next((at for at in reversed(split) if is_header(split[at], columns)), None)
    if header:
        titles, source = split[header], f"{path}, line {header}"
        cells = {at: _row_cells(line, separator, len(titles)) for at, line in lines.items()}
        places = _places(titles, columns, names, source, cells, is_comment(headings[header]))
        if places:
            lines, names = _picked(path, cells, separator, places, len(titles)), [*places]
    elif headings and not lines:
        raise InputError(f"{path}, line {above[0]}: expected rows of {' '.join(columns)}.")
    values = (
        _numbers(path, lines, separator, len(columns)) if lines else np.empty((0, len(columns)))
    )
    if not len(columns) <= values.shape[1] <= len(names):
        raise InputError(
            f"{path}, line {min(lines)}: expected {' '.join(columns)}, "
            f"but found {values.shape[1]} values. "
            "With data=video, data.label_format sets the layout."
        )
    return _checked(path, pd.DataFrame(values, index=list(lines), columns=names[: values.shape[1]]))


def refuse(path: Path, is_bad: pd.Series, fault: str) -> None:
    """Stop at the first bad row, if there is one."""
    if count := is_bad.sum():
        others = f" (and {count - 1} more)" if count > 1 else ""
        raise InputError(f"{path}, line {is_bad.idxmax()}{others}: {fault}.")


def _lines(path: Path) -> Lines:
    text = read_text(path).replace("−", "-").replace('""', "")
    lines = (line.rstrip(" \t,;").lstrip(" ") for line in text.split("\n"))
    return {at: line for at, line in enumerate(lines, 1) if line and not line.startswith("```")}


def _separator(row: str) -> str | None:
    """None is any run of spaces and tabs."""
    return ";" if ";" in row else None if re.search(r'[\d"]\s+["\-\d]', row) else ","


def _cells(line: str, separator: str | None) -> list[str]:
    delimiter = separator or ("\t" if "\t" in line else " ")
    (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _row_cells(line: str, separator: str | None, titles: int) -> list[str]:
    """Tabs and spaces may be mixed, as long as that gives a value for each title."""
    is_plain = separator is None and len(line.split()) == titles and '"' not in line
    return line.split() if is_plain else _cells(line, separator)


def _header_cells(line: str, separator: str | None) -> list[str]:
    """A header in a comment need not be parted as the rows are, and may follow "Format:"."""
    line = _LEAD_IN.sub("", line)
    cells = _cells(line.lstrip("# "), separator)
    return cells if len(cells) > 1 else words(line)


def _places(
    header: list[str],
    columns: Sequence[str],
    names: list[str],
    source: str,
    rows: Cells,
    in_comment: bool,
) -> dict[str, int] | None:
    """None where columns go by position after all, as the header names just the first few."""
    places = find_places(header, names)
    if lacking := [name for name in columns if name not in places]:
        raise InputError(
            f"{source}: the columns must be {' '.join(columns)}, but "
            f"{' '.join(header)!r} has no {lacking[0]}."
        )
    widths = [len(cells) for cells in rows.values()]
    is_usual = all(names.index(name) == place for name, place in places.items())
    if not widths or (is_usual and len(header) < widths[0]):
        return None
    if in_comment and not is_usual and (min(places.values()) > 0 or len(header) != widths[0]):
        raise InputError(
            f"{source}: this comment may or may not name the columns. Remove it, or make it a "
            "header with one title for each column."
        )
    if title := doubtful_title(header, places, names):
        raise InputError(
            f"{source}: {title!r} may be MOT's flag or class. Call it conf or class, or remove it."
        )
    return {name: at for name, at in places.items() if name in columns or at < max(widths)}


def _picked(
    path: Path, rows: Cells, separator: str | None, places: dict[str, int], titles: int
) -> Lines:
    """Each row's cells at `places`. The others may hold anything."""
    picked = {}
    for number, cells in rows.items():
        wanted = [cells[place] if place < len(cells) else "" for place in places.values()]
        if len(cells) > titles or not all(wanted):
            raise InputError(
                f"{path}, line {number}: expected a value under each title, not {cells!r:.100}."
            )
        picked[number] = (separator or "\t").join(wanted)
    return picked


def _numbers(path: Path, lines: Lines, separator: str | None, needed: int) -> np.ndarray:
    texts = [line.replace('"', "") for line in lines.values()]
    if separator != ",":
        # Where commas do not part the values, they are decimal marks.
        if separator == ";" or any("," in text for text in texts):
            _refuse_thousands(path, lines, separator, needed)
        texts = [text.replace(",", ".") for text in texts]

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


def _refuse_thousands(path: Path, lines: Lines, separator: str | None, needed: int) -> None:
    """A mark is surely a decimal one only if some value has it where no thousands could.

    Only the first `needed` values of a row can reach a thousand; a score of 1.000 is just that.
    """
    marked = [
        (number, value, place < needed)
        for number, line in lines.items()
        for place, cell in enumerate(line.split(separator))
        for value in _MARKED.findall(cell)
    ]
    for mark in ",.":
        found = [each for each in marked if mark in each[1]]
        large = [(number, value) for number, value, can_be_large in found if can_be_large]
        if large and all(_THOUSANDS.fullmatch(value) for _, value, _ in found):
            number, value = large[0]
            raise InputError(
                f"{path}, line {number}: {value} may be {value.replace(mark, '')} or a fraction. "
                "Save it without thousands separators, or with commas between the values."
            )


def _checked(path: Path, rows: pd.DataFrame) -> pd.DataFrame:
    refuse(path, ~(rows.abs() < _LARGEST).all(axis=1), "a value is too large or not a number")
    whole = [name for name in _WHOLE if name in rows]
    for name in whole:
        refuse(path, rows[name] % 1 != 0, f"the {name} is not a whole number")
    if "frame" in rows:
        refuse(path, rows["frame"] < 0, "the frame is negative")
    return rows.astype(dict.fromkeys(whole, np.int64))
