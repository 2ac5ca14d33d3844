"""Matplotlib figures in the report's style, rendered as PNG."""

import io
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.dpi": 120,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,
}

WIDTH = 11


class Chart(NamedTuple):
    title: str
    note: str
    png: bytes


def new_panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure, (panels,) = new_grid(1, count, height)
    return figure, panels


def new_grid(rows: int, columns: int, height: float) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).tolist()


def chart(title: str, note: str, figure: Figure) -> Chart:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return Chart(title, note, png.getvalue())


def legend(figure: Figure, panel: Axes) -> None:
    """Put one panel's legend beside the whole figure."""
    handles, labels = panel.get_legend_handles_labels()
    if any(labels):
        figure.legend(handles, labels, loc="outside right upper")
