"""Read a text file that has a row of numbers for each box.

pandas parses the rows. This module says which lines are rows, and which column is which.
"""

import csv
import re
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from statistics import multimode

import pandas as pd

from vidoubt.data.files import ENCODING, reading
from vidoubt.errors import InputError

_LARGEST = 2**53  # Beyond it, a float no longer holds every whole number.
_BLANKS = r"\s+"
_COMMENT = r"#(?![A-Z/0]+[!?]|N/A)"  # "#REF!" is a spreadsheet's error, not a comment.
_VALUE = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|n/a|#[a-z/0]+[!?]|#n/a")
_LEAD_IN = re.compile(r"^(?!Unnamed)[#\w ]+:\s*")  # pandas calls its index "Unnamed: 0".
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


def read_rows(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """The `columns`, and those of the `optional` ones that the file has, indexed by line number.

    Columns go by position, unless a header names them.
    """
    headings, lines = _read_lines(path)
    first = next(iter(lines if len(lines) else headings.values()), "")
    # Where commas are not the delimiter, they are decimal marks.
    sep = ";" if ";" in first else _BLANKS if re.search(r'[\d"]\s+["\-\d]', first) else ","
    header = _Header.find(headings, sep, columns, optional)
    if header:
        header.check_columns(path)
    elif headings and lines.empty:
        raise InputError(f"{path}, line {min(headings)}: expected rows of {' '.join(columns)}.")
    if lines.empty:
        values = pd.DataFrame(columns=list(columns), dtype=float)
    elif header and not header.is_partial(first):
        values = _read_by_title(path, lines, sep, header)
    else:
        values = _read_by_position(path, lines, sep, columns, optional)
    refuse(path, ~(values.abs() < _LARGEST).all(axis=1), "a value is too large or not a number")
    whole = [name for name in ("frame", "track") if name in values]
    for name in whole:
        refuse(path, values[name].round() != values[name], f"the {name} is not a whole number")
    if "frame" in values:
        refuse(path, values["frame"] < 0, "the frame is negative")
    return values.astype(dict.fromkeys(whole, "int64"))


def refuse(path: Path, is_bad: pd.Series, fault: str) -> None:
    """Raise an error that names the first bad line, if there is one."""
    if count := is_bad.sum():
        others = f" (and {count - 1} more)" if count > 1 else ""
        raise InputError(f"{path}, line {is_bad.idxmax()}{others}: {fault}.")


def _read_lines(path: Path) -> tuple[dict[int, str], pd.Series]:
    """The headings above the first row, and the rows without comments, both by line number."""
    with reading(path):
        text = path.read_text(encoding=ENCODING).replace('""', "")
    if not text.isascii():  # Word processors have their own minus sign and spaces.
        text = re.sub(r"[^\S\n\t ]", " ", text.replace("−", "-"))
    lines = pd.Series(text.split("\n")).str.rstrip(" \t,;").str.lstrip(" ")
    lines.index += 1
    lines = lines[(lines != "") & ~lines.str.startswith("```")]
    headings = dict(takewhile(lambda item: _is_heading(item[1]), lines.items()))
    lines = lines.iloc[len(headings) :]
    hashed = lines[lines.str.startswith("#")]
    return headings, lines[~lines.index.isin(hashed.index[hashed.str.match(_COMMENT)])]


def _is_heading(line: str) -> bool:
    """A first row with a slip in it is still mostly numbers, so it is reported, not skipped."""
    words = _words(line)
    values = [word for word in words if _VALUE.fullmatch(word.lower())]
    return bool(re.match(_COMMENT, line)) or _is_count(words) or 2 * len(values) <= len(words)


def _read_by_position(
    path: Path, lines: pd.Series, sep: str, columns: Sequence[str], optional: Sequence[str]
) -> pd.DataFrame:
    names, lines = [*columns, *optional], lines.str.replace('"', "")
    widths = lines.head(100).map(lambda line: len(re.split(sep, line.strip())))
    width = max(multimode(widths))
    if not len(columns) <= width <= len(names):
        raise InputError(
            f"{path}, line {lines.index[0]}: expected {' '.join(columns)}, but found {width} "
            "values. With data=video, data.label_format sets the layout."
        )
    table, places = _Table(path, lines, sep, width), dict(zip(names, range(width), strict=False))
    return table.numbers(places, columns)


def _read_by_title(path: Path, lines: pd.Series, sep: str, header: _Header) -> pd.DataFrame:
    """Columns that are not needed may hold anything."""
    width = len(header.titles)
    header.check_is_clear(path, lines.iloc[0])
    if sep == _BLANKS:
        lines, sep = lines.map(lambda line: _tabbed(line, width)), "\t"
    # pandas would run a quote that a line leaves open on into the next lines.
    quoted = lines[lines.str.contains('"', regex=False)]
    closed = f' *(?:"[^"]*"[^{sep}]*|[^" {sep}][^{sep}]*)?{sep}'
    ended = quoted[quoted.str.fullmatch(f'(?:{closed})* *"[^"]*')] + '"'
    table = _Table(path, lines.mask(lines.index.isin(ended.index), ended), sep, width)
    is_filled = table.cells.notna()
    places = {
        name: place
        for name, place in header.places.items()
        if name in header.columns or is_filled.iloc[:, place:].any(axis=None)
    }
    is_whole = is_filled.iloc[:, list(places.values())].all(axis=1)
    _refuse_text(path, lines[~is_whole], "a value under each title")
    return table.numbers(places, header.columns)


class _Table:
    """The `width` cells of each line. Empty cells are NaN, as are all of a line that has more."""

    def __init__(self, path: Path, lines: pd.Series, sep: str, width: int) -> None:
        self._path, self._lines, self._sep, self._width = path, lines, sep, width
        self.cells = self._parse(lines, as_text=False)

    def numbers(self, places: Mapping[str, int], required: Sequence[str]) -> pd.DataFrame:
        """The columns at `places`, as floats."""
        if self._sep == ";" or (self._sep != "," and self._lines.str.contains(",").any()):
            self._refuse_thousands(list(places.values()), [places[name] for name in required])
        values = pd.DataFrame({name: _floats(self.cells[at]) for name, at in places.items()})
        bad = self._lines[values.isna().any(axis=1)]
        _refuse_text(self._path, bad[~bad.str.contains("(?i)nan")], f"{len(places)} numbers")
        return values

    def _parse(self, lines: pd.Series, *, as_text: bool) -> pd.DataFrame:
        # pandas counts rows, not lines, so each row brings its number. Row 0 sets the width.
        gap = " " if self._sep == _BLANKS else self._sep
        rows = (lines.index.astype("int64[pyarrow]").astype(str) + gap + lines).tolist()
        text = "\n".join([gap.join("0" * (self._width + 1)), *rows]).encode()
        with reading(self._path):
            cells = pd.read_csv(
                BytesIO(text if as_text or gap == "," else text.replace(b",", b".")),
                sep=self._sep,
                header=None,
                index_col=0,
                dtype=dict.fromkeys(range(1, self._width + 1), str) if as_text else None,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                on_bad_lines="skip",
                low_memory=False,
            )
        return cells.reindex(lines.index).set_axis(range(self._width), axis=1)

    def _refuse_thousands(self, used: list[int], large: list[int]) -> None:
        """Refuse a mark that always stands where a thousands separator could, as in 1,682.

        Only the `large` columns can reach a thousand; a score of 1.000 is just that.
        """
        for mark in ",.":
            lines = self._lines[self._lines.str.contains(mark, regex=False)]
            for sample in (lines.head(100), lines):  # The first few nearly always settle it.
                cells = self._parse(sample, as_text=True)[used].stack()
                marked = cells[cells.str.contains(rf"[{mark}]\d")]
                if not marked.str.fullmatch(rf"\D*[1-9][{mark}]\d{{3}}(?:\D.*)?").all():
                    break
            else:
                if marked.empty and self._sep != ";":
                    return  # With no decimal commas, a point is a decimal point.
                for (number, _), value in marked[marked.index.isin(large, level=1)].items():
                    raise InputError(
                        f"{self._path}, line {number}: {value} may be {value.replace(mark, '')} or "
                        "a fraction. Save it without thousands separators, or with commas between "
                        "the values."
                    )


def _floats(cells: pd.Series) -> pd.Series:
    """NaN where a cell is not a number."""
    if cells.dtype.kind == "O":
        cells = pd.to_numeric(cells.astype(str).str.replace('"', ""), errors="coerce")
    return cells.astype(float)


def _refuse_text(path: Path, bad: pd.Series, expected: str) -> None:
    for number, line in bad.items():
        raise InputError(f"{path}, line {number}: expected {expected}, not {line!r:.100}.")


class _Header:
    """A line of titles, and the place of each known column under it."""

    def __init__(
        self, number: int, line: str, sep: str, columns: Sequence[str], optional: Sequence[str]
    ) -> None:
        self.columns, self._names = columns, [*columns, *optional]
        self._number, self._sep, self._is_comment = number, sep, bool(re.match(_COMMENT, line))
        # In a comment it need not have the rows' delimiter, and may follow "Format:".
        line = _LEAD_IN.sub("", line).lstrip("# ")
        self.titles = titles if len(titles := _split(line, sep)) > 1 else _words(line)
        self._meanings = _meanings(self.titles, self._names)
        self.places = _places(self._meanings, self._names)
        self._is_usual = all(self._names.index(name) == at for name, at in self.places.items())

    @classmethod
    def find(
        cls, headings: Mapping[int, str], sep: str, columns: Sequence[str], optional: Sequence[str]
    ) -> _Header | None:
        """The last heading that has enough titles, and knows half as many as there are columns."""
        for number, line in reversed(list(headings.items())):
            header = cls(number, line, sep, columns, optional)
            known = sum(map(bool, _meanings(header.titles, columns)))
            if min(len(header.titles), 2 * known) >= len(columns):
                return header
        return None

    def is_partial(self, row: str) -> bool:
        """Whether it names just the first few columns, so that they go by position after all."""
        return self._is_usual and len(self.titles) < self._width(row)

    def check_columns(self, path: Path) -> None:
        if lacking := [name for name in self.columns if name not in self.places]:
            raise InputError(
                f"{path}, line {self._number}: the columns must be {' '.join(self.columns)}, but "
                f"{' '.join(self.titles)!r} has no {lacking[0]}."
            )

    def check_is_clear(self, path: Path, row: str) -> None:
        """Refuse a header that could be read in two ways."""
        source, places = f"{path}, line {self._number}", self.places
        is_shifted = min(places.values()) > 0 or len(self.titles) != self._width(row)
        if self._is_comment and not self._is_usual and is_shifted:
            raise InputError(
                f"{source}: this comment may or may not name the columns. Remove it, or make it a "
                "header with one title for each column."
            )
        after_box = range(places.get("h", len(self.titles)) + 1, len(self.titles))
        expected = ["score"] if "z" in places else ["score", "class"]
        unknown = [
            self.titles[at]
            for name, at in zip(expected, after_box, strict=False)
            if name in self._names and name not in places and not self._meanings[at]
        ]
        if unknown and unknown[0]:
            raise InputError(
                f"{source}: {unknown[0]!r} may be MOT's flag or class. Call it conf or class, or "
                "remove it."
            )

    def _width(self, row: str) -> int:
        return len(
            _split(_tabbed(row, len(self.titles)) if self._sep == _BLANKS else row, self._sep)
        )


def _meanings(titles: Sequence[str], names: Sequence[str]) -> list[str | None]:
    """The column that each title stands for, or None."""
    if _is_count(numbered := [title for title in titles if title]):
        return [None] * (len(titles) - len(numbered)) + list(names[: len(numbered)])
    meanings: list[str | None] = []
    for title in titles:
        bare = re.sub(r"\(.*\)|\[.*\]|[\W_]", "", title.lower())
        found = (name for name, spelling in _SPELLINGS.items() if re.fullmatch(spelling, bare))
        # MOT15 has a second x and y, of the world.
        meanings.append(next((name for name in found if name not in meanings), None))
    return meanings


def _places(meanings: Sequence[str | None], names: Sequence[str]) -> dict[str, int]:
    """Where each of `names` is. If the known titles keep their order, so do the unknown ones."""
    places = {name: place for place, name in enumerate(meanings) if name}
    if all(name in names and names.index(name) == place for name, place in places.items()):
        # Without a class or a z, only the last three of ten columns tell MOT15 from VisDrone.
        if "z" in places:
            unread = ["class", "seen"]
        else:
            unread = ["seen", "z"] if "class" in places or len(meanings) < len(names) else []
        places |= {name: at for at, name in enumerate(names[: len(meanings)]) if name not in unread}
    return {name: places[name] for name in names if name in places}


def _is_count(titles: Sequence[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, as pandas writes them. Four numbers could be a box."""
    return len(titles) > 4 and list(titles) == [str(place) for place in range(len(titles))]


def _words(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line)


def _split(line: str, sep: str) -> list[str]:
    delimiter = sep if sep != _BLANKS else "\t" if "\t" in line else " "
    (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _tabbed(row: str, width: int) -> str:
    """Spaces part values too, unless the row has tabs and would not fit the header that way."""
    values = row.split()
    is_plain = "\t" not in row or (len(values) == width and '"' not in row)
    return "\t".join(values) if is_plain else row
