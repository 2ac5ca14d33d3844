"""Tables and videos as wandb's objects."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import wandb


def table(rows: pd.DataFrame) -> wandb.Table:
    cells = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
    # wandb checks each cell's type, several times as slowly if it may be None.
    has_gaps = rows.empty or bool(rows.isna().any(axis=None))
    return wandb.Table(columns=list(rows.columns), data=cells, optional=has_gaps)


def thinned(rows: pd.DataFrame, most: int = 500) -> pd.DataFrame:
    return rows.iloc[np.unique(np.linspace(0, len(rows) - 1, most).astype(int))]


def films(paths: Mapping[str, Path]) -> dict[str, wandb.Video]:
    return {
        f"sent/{index}": wandb.Video(str(path), caption=name, format="mp4")
        for index, (name, path) in enumerate(paths.items())
    }
