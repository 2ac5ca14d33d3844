"""A table, apart from how it is shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from vidoubt.scores.inference import ALPHA, ROUNDING, Summary, holm

TableName = Literal[
    "table", "gains", "gains_over_none", "features", "changes", "models", "grid",
    "calibration", "baselines", "network", "uncertainty", "cost",
]  # fmt: skip
"""Every table that a report may write, so that a launch can check for room before it runs."""

_CORRECTION = (
    "Brackets hold each change's own 95% interval. Bold changes stay clear of zero after Holm's "
    "correction for the {} comparisons in this table."
)


class Number(NamedTuple):
    """NaN stands for what is unknown."""

    value: float = math.nan
    deviation: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    decimals: int = 2
    chosen: str = ""
    """The setting that validation chose, shown as a superscript."""
    p_value: float = math.nan
    """Only a change has one, and is shown with its interval in place of its deviation."""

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
    """How the score under `key` in a job's metrics is shown."""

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


@dataclass(frozen=True, kw_only=True)
class Table:
    name: TableName
    title: str
    note: str
    label_heads: Sequence[str]
    number_heads: Sequence[str]
    rows: Sequence[Row]

    @property
    def has_values(self) -> bool:
        return any(not math.isnan(each.value) for row in self.rows for each in row.numbers)

    def corrected(self) -> Self:
        """With its p-values adjusted for how many it holds, and a note that says so."""
        raw = [each.p_value for row in self.rows for each in row.numbers]
        if not (count := sum(not math.isnan(each) for each in raw)):
            return self
        adjusted = iter(holm(raw).tolist())
        rows = [
            Row(row.labels, [each._replace(p_value=next(adjusted)) for each in row.numbers])
            for row in self.rows
        ]
        return replace(self, rows=rows, note=f"{_CORRECTION.format(count)} {self.note}")
