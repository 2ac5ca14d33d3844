"""A table, apart from how it is shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Number(NamedTuple):
    value: float = math.nan
    deviation: float = math.nan
    decimals: int = 2
    chosen: str = ""
    """The setting that validation chose, shown as a superscript."""
    is_bold: bool = False
    interval: tuple[float, ...] = ()

    def text(self, plus_minus: str = " ± ") -> str:
        parts = [f"{x:z.{self.decimals}f}" for x in (self.value, self.deviation) if x == x]
        ends = ", ".join(f"{x:z.{self.decimals}f}" for x in self.interval if x == x)
        return plus_minus.join(parts) + (f" [{ends}]" if ends else "") or "n/a"


class Row(NamedTuple):
    labels: Sequence[str]
    numbers: Sequence[Number]


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str
    title: str
    note: str
    label_heads: Sequence[str]
    number_heads: Sequence[str]
    rows: Sequence[Row]
