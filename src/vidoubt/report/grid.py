"""A sweep over two keys or more, as a table and as heat maps with a key along each side."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from vidoubt.report.charts import Chart, chart, new_grid
from vidoubt.report.sweep import Pooled, Sweep, group_by
from vidoubt.report.tables import Number, Row, Score, Table

_MOST_MAPS = 6
_MOST_WRITTEN_COLUMNS = 12
_LONGEST_LEVEL_LABELS = 50


class Grid:
    """The two `axes` with the most values make rows and columns, for each setting of the rest."""

    def __init__(
        self, results: Sequence[Pooled[Any]], axes: Sequence[str], scores: Sequence[Score]
    ) -> None:
        self._values = {a: list(dict.fromkeys(each.settings[a] for each in results)) for a in axes}
        self._down, self._across, *_ = sorted(axes, key=lambda axis: -len(self._values[axis]))
        self._others = [axis for axis in axes if axis not in (self._down, self._across)]
        self._sheets = list(group_by(results, lambda each: each.label(self._others)).values())
        self._scores = scores
        self._title = f"{self._down} against {self._across}"

    def table(self, note: str) -> Table:
        rows = [
            Row([score.title, *(sheet[0].settings[axis] for axis in self._others), value], numbers)
            for score, sheet in product(self._scores, self._sheets)
            for value, numbers in zip(
                self._values[self._down], self._cells(score, sheet), strict=True
            )
        ]
        return Table(
            name="grid",
            title=self._title,
            note=f"Test scores of every setting: read them, but choose on validation data. {note}",
            label_heads=["score", *self._others, self._down],
            number_heads=[f"{self._across}={value}" for value in self._values[self._across]],
            rows=rows,
        )

    def chart(self) -> Chart:
        sheets = self._sheets[:_MOST_MAPS]
        height = len(sheets) * (1.2 + 0.28 * len(self._values[self._down]))
        figure, panels = new_grid(len(sheets), len(self._scores), height)
        for score, column in zip(self._scores, zip(*panels, strict=True), strict=True):
            cells = [self._cells(score, sheet) for sheet in sheets]
            shade = Normalize()
            shade.autoscale(np.ma.masked_invalid([_values(each) for each in cells]))
            for panel, sheet, numbers in zip(column, sheets, cells, strict=True):
                self._draw(panel, numbers, shade)
                panel.set_title(
                    ", ".join(filter(None, [score.title, sheet[0].label(self._others)]))
                )
            figure.colorbar(column[0].images[0], ax=column, aspect=8 * height, pad=0.02)
        note = "The colours span the scores shown, however close they are. Mind the ±."
        if len(sheets) < len(self._sheets):
            note += f" These are the first {len(sheets)} of the table's {len(self._sheets)} parts."
        return chart(f"Heat map: {self._title}", note, figure)

    def _cells(self, score: Score, sheet: Sequence[Pooled[Any]]) -> list[list[Number]]:
        found = {
            (each.settings[self._down], each.settings[self._across]): each.summary(score.key)
            for each in sheet
        }
        return [
            [
                score.number(found[row, column]) if (row, column) in found else Number()
                for column in self._values[self._across]
            ]
            for row in self._values[self._down]
        ]

    def _draw(self, panel: Axes, cells: list[list[Number]], shade: Normalize) -> None:
        rows, columns = self._values[self._down], self._values[self._across]
        panel.imshow(_values(cells), cmap="viridis", norm=shade, aspect="auto")
        is_crowded = sum(map(len, columns)) > _LONGEST_LEVEL_LABELS
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if is_crowded else {}
        panel.set_xticks(range(len(columns)), columns, **slant)
        panel.set_yticks(range(len(rows)), rows)
        panel.set(xlabel=self._across, ylabel=self._down)
        if len(columns) > _MOST_WRITTEN_COLUMNS:
            return
        for row, column in product(range(len(rows)), range(len(columns))):
            number = cells[row][column]
            is_dark = not math.isnan(number.value) and shade(number.value) < 0.6
            words = number.text(" ± " if len(columns) <= 5 else "\n± ")
            style: dict[str, Any] = {"color": "white" if is_dark else "black", "fontsize": 7}
            panel.text(column, row, words, ha="center", va="center", in_layout=False, **style)


def grids(sweep: Sweep, results: Sequence[Pooled[Any]], scores: Sequence[Score]) -> list[Grid]:
    """Make a sweep's grid, if it has two keys or more and tried their values in combination."""
    return (
        [Grid(results, sweep.axes, scores)] if len(sweep.axes) > 1 and not sweep.is_sampled else []
    )


def _values(cells: list[list[Number]]) -> list[list[float]]:
    return [[number.value for number in row] for row in cells]
