"""What a study puts in a report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vidoubt.report.charts import Chart
from vidoubt.report.sweep import Sweep
from vidoubt.report.tables import Table


@dataclass(frozen=True, kw_only=True)
class Content:
    sweep: Sweep
    provenance: str
    """What every table of scores must say of its data and method."""
    tables: list[Table]
    """The main one first."""
    charts: dict[str, Chart]
    """All of them, by a name that needs no context."""
    films: dict[str, Path] = field(default_factory=dict)
    template: str
    """Extends `page.html.jinja`."""
    variables: dict[str, Any]
