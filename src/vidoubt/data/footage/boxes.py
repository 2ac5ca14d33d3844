"""Lay a label file's boxes on the frames of its video."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY, Size
from vidoubt.data.footage.frames import Frames
from vidoubt.data.footage.records import NO_CLASS
from vidoubt.errors import InputError

SPARE_FRAMES = 5
"""How far labels may run past a video's end: re-encoding often loses the last frames."""

_USUAL_LOSS = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    path: Path
    read: Callable[[], pd.DataFrame]
    """As `Recording.truth`, but with the file's frame numbers and pixels."""
    modality: str | None = None
    """The camera on whose frames they were drawn, where that is known."""
    by_place: bool = False
    """`frame` is a place among the video's frames, each of which has a row."""
    drawn_at: Size | None = None
    """The size of the frames on which they were drawn, where the file gives it."""
    is_matched: bool = False
    """The file names this video and counts from 1, so neither is judged by the frame numbers."""
    is_mot: bool = False
    """In MOT's layout, whose benchmark scores tracks against boxes that reach beyond the frame."""
    first_frame: int | None = None
    """The file's number for a video's first frame. With None, it is 0 if the file has a frame 0."""
    find_without_zero: Callable[[], Path | None] = lambda: None
    """Finds a label file of the data set that has no frame 0."""


def numbered(boxes: Boxes, table: pd.DataFrame, frames: Frames) -> pd.DataFrame:
    """The rows of the frames that exist, under the video's numbers."""
    numbers = frames.numbers
    if table.empty:
        return table
    if boxes.is_matched:
        return table[table["frame"].isin(numbers)]
    mismatch = f"{boxes.path} does not fit {frames.path}"
    if boxes.by_place:
        if not 0 <= len(table) - len(numbers) <= SPARE_FRAMES:
            raise InputError(f"{mismatch}: it has {len(table)} rows for {len(numbers)} frames.")
        return table.iloc[: len(numbers)].assign(frame=list(numbers))
    first, last = table["frame"].min(), table["frame"].max()
    if _counts_from_zero(boxes, first, frames):
        table = table.assign(frame=table["frame"] + 1)
    elif boxes.first_frame is None and frames.is_from_zero and last < numbers[-1]:
        message = "%s: frame 1 is taken to be image 0 of %s. Set data.first_frame to 0 or 1."
        log.warning(message, boxes.path, frames.path)
    exists = table["frame"].isin(numbers)
    if last > numbers[-1] + SPARE_FRAMES or not exists.any():
        raise InputError(
            f"{mismatch}: it labels frames {first} to {last}, "
            f"and the video has {numbers[0]} to {numbers[-1]}."
        )
    return table[exists]


def _counts_from_zero(boxes: Boxes, first: int, frames: Frames) -> bool:
    if boxes.first_frame == 1 and first == 0:
        raise InputError(f"{boxes.path} has a frame 0, but data.first_frame is 1. Set it to 0.")
    if boxes.first_frame is not None:
        return boxes.first_frame == 0
    if first > 0 or frames.numbers[0] > 1:
        return False
    if other := boxes.find_without_zero():
        raise InputError(
            f"{boxes.path} has a frame 0, and {other} has none. "
            "If all label files count from 0, set data.first_frame=0."
        )
    return True


def scaled(table: pd.DataFrame, drawn_at: Size, size: Size) -> pd.DataFrame:
    corners = table[XYXY].to_numpy() * np.tile(np.divide(size, drawn_at)[::-1], 2)
    return table.assign(**dict(zip(XYXY, corners.T, strict=True)))


def fitted(boxes: Boxes, table: pd.DataFrame, drawn_at: Size, size: Size) -> pd.DataFrame:
    """The boxes of the classes, scaled and clipped to the frame, in time order."""
    table = table[table["label"] != NO_CLASS]
    corners = np.clip(scaled(table, drawn_at, size)[XYXY].to_numpy(), 0, np.tile(size[::-1], 2))
    has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    lost = (table[XYXY].to_numpy().any(axis=1) & ~has_area).sum()  # 0 0 0 0 means "absent".
    if lost > _USUAL_LOSS * len(table):
        message = "%s: %d of %d boxes have no area in frames of %dx%d, and are dropped."
        log.warning(message, boxes.path, lost, len(table), *drawn_at)
    kept = table.assign(**dict(zip(XYXY, corners.T, strict=True)))[has_area]
    return kept.sort_values("frame", kind="stable", ignore_index=True)
