"""A table as CSV, as LaTeX and in the terminal. Users' text stays text in each."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import pandas as pd
import rich.box
import rich.table
from rich.text import Text

from vidoubt.report.tables import Number, Table
from vidoubt.store.formats import write_whole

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
    """Plain numbers, with deviations, intervals, p-values and choices in columns of their own."""
    columns: dict[str, list[Any]] = {}
    for index, head in enumerate(table.number_heads):
        cells = pd.DataFrame([_fields(row.numbers[index]) for row in table.rows])
        for part, values in cells.items():
            if not part or values.notna().any():
                columns[f"{head} {part}".strip()] = values.tolist()
    labels = pd.DataFrame([row.labels for row in table.rows], columns=list(table.label_heads))
    return pd.concat([labels, pd.DataFrame(columns)], axis=1)


def _fields(number: Number) -> dict[str, Any]:
    numbers = (number.value, number.deviation, *number.interval)
    parts = dict(zip(("", "std", "low", "high"), numbers, strict=True))
    rounded = {name: round(value, number.decimals + 2) for name, value in parts.items()}
    return rounded | {"p": float(f"{number.p_value:.3g}"), "chosen": number.chosen or None}


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    def as_text(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    write_whole(path, frame.map(as_text).rename(columns=as_text).to_csv(index=False).encode())


def to_latex(table: Table) -> str:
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
