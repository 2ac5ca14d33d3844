"""Tables of scores, and their forms as CSV, LaTeX and terminal text."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
import rich.box
import rich.table
from rich.text import Text

from vidoubt.scores.significance import ALPHA, ROUNDING, Summary, holm
from vidoubt.store.formats import write_whole

SEARCH_TABLES = ("best", "search")
"""The names of the tables that any report with an objective begins with."""

_LONGEST_TYPED = 6
_SHOWN_DIGITS = 4
_CORRECTION = (
    "Brackets hold each change's own 95% interval. Bold changes stay clear of zero after Holm's "
    "correction for the {} comparisons in this table."
)


class Number(NamedTuple):
    """A table's cell. NaN stands for what is unknown."""

    value: float = math.nan
    deviation: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    decimals: int = 2
    chosen: str = ""
    """The setting that validation chose, shown as a superscript."""
    p_value: float = math.nan
    """Only for a change, which shows its interval, and is bold if it is significant."""

    @property
    def is_bold(self) -> bool:
        return self.p_value < ALPHA

    def text(self, plus_minus: str = " ± ") -> str:
        if math.isnan(self.value):
            return "n/a"
        value = self._rounded(self.value)
        if not self.deviation > ROUNDING:  # Unknown, or the same whatever the data.
            return value
        if not math.isnan(self.p_value):
            return f"{value} [{', '.join(map(self._rounded, self.interval))}]"
        # A small deviation must not be rounded to none.
        decimals = max(self.decimals, -math.floor(math.log10(self.deviation)))
        return f"{value}{plus_minus}{self.deviation:.{decimals}f}"

    def _rounded(self, number: float) -> str:
        return f"{number:z.{self.decimals}f}"


@dataclass(frozen=True)
class Score:
    """How to show the score under `key` in a job's metrics. The default scale gives percent."""

    key: str
    title: str
    scale: int = 100
    decimals: int = 1
    is_rate: bool = False
    """Whether it lies between 0 and 1, as its interval then must."""

    def number(self, summary: Summary) -> Number:
        return self._scaled(summary, summary.rate_interval if self.is_rate else summary.interval)

    def change(self, summary: Summary) -> Number:
        return self._scaled(summary, summary.interval)._replace(p_value=summary.p_value)

    def _scaled(self, summary: Summary, interval: tuple[float, float]) -> Number:
        value, deviation, low, high = (
            each * self.scale for each in (summary.value, summary.deviation, *interval)
        )
        return Number(value, deviation, (low, high), self.decimals)


class Row(NamedTuple):
    labels: Sequence[str]
    numbers: Sequence[Number]

    @property
    def has_values(self) -> bool:
        return any(not math.isnan(each.value) for each in self.numbers)


@dataclass(frozen=True, kw_only=True)
class Table:
    """Rows of text labels followed by numbers, with a head for each column."""

    name: str
    """The stem of its files."""
    title: str
    note: str
    label_heads: Sequence[str]
    number_heads: Sequence[str]
    rows: Sequence[Row]

    @property
    def has_values(self) -> bool:
        return any(row.has_values for row in self.rows)

    def corrected(self) -> Self:
        """Adjust the p-values for how many the table holds, and say so in the note."""
        raw = [each.p_value for row in self.rows for each in row.numbers]
        if not (count := sum(not math.isnan(each) for each in raw)):
            return self
        adjusted = iter(holm(raw).tolist())
        rows = [
            Row(row.labels, [each._replace(p_value=next(adjusted)) for each in row.numbers])
            for row in self.rows
        ]
        return replace(self, rows=rows, note=f"{_CORRECTION.format(count)} {self.note}")


class Rounded(str):
    """A long float's label. The page shows it short, and CSV files hold its `exact` text."""

    exact: str


def rounded_labels(values: Iterable[str]) -> dict[str, str]:
    """Shorten the long floats among a key's values, to as few digits as tell all apart.

    >>> list(rounded_labels(["0.123456789", "0.123459999", "0.35", "v1.123456789"]).values())
    ['0.123457', '0.12346', '0.35', 'v1.123456789']
    """
    labels = {value: value for value in values}
    drawn = list(filter(_is_long_float, labels))
    for digits in range(_SHOWN_DIGITS, 18):
        short = labels | {value: _rounded(value, digits) for value in drawn}
        if len(set(short.values())) == len(labels):
            return short
    return labels


def exact(label: str) -> str:
    """Undo `rounded_labels`."""
    return label.exact if isinstance(label, Rounded) else label


def _is_long_float(text: str) -> bool:
    with suppress(ArithmeticError):
        return "." in text and len(Decimal(text).normalize().as_tuple().digits) > _LONGEST_TYPED
    return False


def _rounded(text: str, digits: int) -> Rounded:
    label = Rounded(f"{float(text):.{digits}g}")
    label.exact = text
    return label


_SUPERSCRIPT = str.maketrans("0123456789,", "⁰¹²³⁴⁵⁶⁷⁸⁹˒")
_LATEX = str.maketrans(
    {
        **{char: f"\\{char}" for char in "&%$#_{}"},
        **{char: f"{{{char}}}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "σ": r"$\sigma$",
        "²": "$^2$",
        "±": r"$\pm$",
    }
)
_LIGATURE = re.compile(r"([-'`,])(?=\1)|[!?](?=`)")
_UNBROKEN_LABEL = 16
_FORMULA = re.compile(r"(?!-?[\d.]+(e-?\d+)?$)\s*[=+\-@]")


def to_frame(table: Table) -> pd.DataFrame:
    """Give plain numbers, with a column for each deviation, interval, p-value and choice."""
    columns: dict[str, list[Any]] = {}
    for index, head in enumerate(table.number_heads):
        cells = pd.DataFrame([_fields(row.numbers[index]) for row in table.rows])
        for part, values in cells.items():
            if not part or values.notna().any():
                columns[f"{head} {part}".strip()] = values.tolist()
    labels = pd.DataFrame(
        [list(map(exact, row.labels)) for row in table.rows], columns=list(table.label_heads)
    )
    return pd.concat([labels, pd.DataFrame(columns)], axis=1)


def _fields(number: Number) -> dict[str, Any]:
    numbers = (number.value, number.deviation, *number.interval)
    parts = dict(zip(("", "std", "low", "high"), numbers, strict=True))
    rounded = {name: round(value, number.decimals + 2) for name, value in parts.items()}
    return rounded | {"p": float(f"{number.p_value:.3g}"), "chosen": number.chosen or None}


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no text can run as a spreadsheet's formula."""

    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    write_whole(path, frame.map(as_text).rename(columns=as_text).to_csv(index=False).encode())


def to_latex(table: Table) -> str:
    """Typeset a booktabs table, with its title and note as the caption."""

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def escape(text: str) -> str:
        # pdfLaTeX knows é, but not the e and accent that macOS puts in file names.
        return _LIGATURE.sub(r"\g<0>{}", unicodedata.normalize("NFC", text).translate(_LATEX))

    def formula(number: Number) -> str:
        body = number.text(r" \pm ")
        body = rf"\mathbf{{{body}}}" if number.is_bold else body
        return f"${body}$" + (rf"\textsuperscript{{{number.chosen}}}" if number.chosen else "")

    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}\centering\small",
            rf"\caption{{{escape(table.title)}. {escape(table.note)}}}",
            rf"\begin{{tabular}}{{{'l' * len(table.label_heads)}{'r' * len(table.number_heads)}}}",
            r"\toprule",
            line([escape(head) for head in (*table.label_heads, *table.number_heads)]),
            r"\midrule",
            *(line([*map(escape, row.labels), *map(formula, row.numbers)]) for row in table.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def to_terminal(table: Table) -> rich.table.Table:
    def cell(number: Number) -> Text:
        chosen = f" {number.chosen.translate(_SUPERSCRIPT)}" if number.chosen else ""
        return Text(number.text() + chosen, style="bold" if number.is_bold else "")

    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, head in enumerate(table.label_heads):
        is_short = all(len(row.labels[index]) <= _UNBROKEN_LABEL for row in table.rows)
        shown.add_column(Text(head), overflow="fold", no_wrap=is_short)
    for head in table.number_heads:
        shown.add_column(Text(head), justify="right", overflow="fold")
    for row in table.rows:
        shown.add_row(*map(Text, row.labels), *map(cell, row.numbers))
    return shown
