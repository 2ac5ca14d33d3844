"""Tables, videos and whole reports as wandb's objects."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import wandb
from PIL import Image

from vidoubt.report.tables import to_frame

if TYPE_CHECKING:
    from vidoubt.report.page import Report


def report_media(report: Report) -> dict[str, Any]:
    """Make what a sweep's summary run logs: the winner of any search, tables, plots and videos."""
    return {
        **(report.search.summary() if report.search else {}),
        **{each.name: table(to_frame(each)) for each in report.tables},
        "results": table(report.results),
        **{
            f"plots/{index}": wandb.Image(Image.open(io.BytesIO(chart.png)), caption=title)
            for index, (title, chart) in enumerate(report.charts.items())
        },
        **films(report.content.films),
    }


def table(rows: pd.DataFrame) -> wandb.Table:
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    # wandb checks each cell's type, several times as slowly if it may be None.
    has_gaps = rows.empty or bool(rows.isna().any(axis=None))
    return wandb.Table(columns=list(rows.columns), data=cells, optional=has_gaps)


def thinned(rows: pd.DataFrame, most: int = 500) -> pd.DataFrame:
    """Keep at most this many rows, evenly spaced and with both ends."""
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, most).astype(int))]


def films(paths: Mapping[str, Path]) -> dict[str, wandb.Video]:
    return {
        f"sent/{index}": wandb.Video(str(path), caption=name, format="mp4")
        for index, (name, path) in enumerate(paths.items())
    }
