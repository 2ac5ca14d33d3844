"""Stages that try a part's settings in an instant, rather than after hours of training."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from vidoubt.errors import InputError
from vidoubt.meta.model import Rows, Task
from vidoubt.segments import SegmentTracker
from vidoubt.studies.building import build


def try_meta(folder: Path, *, key: str, meta: dict[str, Any]) -> None:
    windows = np.random.default_rng(0).normal(size=(60, 1, 3)).astype(np.float32)
    train, validation = (
        Rows(half, np.arange(len(half), dtype=np.float32) % 2) for half in np.split(windows, 2)
    )
    with _blaming(key):
        for task in Task:  # CatBoost takes some settings, such as class weights, for one only.
            build(meta).fit(task, train, validation, 0)(windows)


def try_metas(jobs: Sequence[Mapping[str, Any]]) -> None:
    """Tries each of these jobs' meta models once, for a command that keeps no cache."""
    metas = {str(job[key]): (key, job[key]) for key in ("baseline_meta", "meta") for job in jobs}
    for key, meta in metas.values():
        try_meta(Path(), key=key, meta=meta)


def try_tracker(folder: Path, *, tracker: dict[str, Any]) -> None:
    with _blaming("tracker"):
        SegmentTracker(**tracker)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"{key}: {error}") from error
