"""Plots in one style, as PNG."""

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

_WIDTH = 11


class Chart(NamedTuple):
    title: str
    note: str
    png: bytes


def new_panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def chart(title: str, note: str, figure: Figure) -> Chart:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return Chart(title, note, png.getvalue())
