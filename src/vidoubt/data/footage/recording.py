"""Join the cameras and the boxes of each video into `Footage`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY, Size
from vidoubt.data.footage.frames import Frames
from vidoubt.data.footage.pictures import PictureReader
from vidoubt.data.footage.records import MODALITIES, Footage, Recording, Shot
from vidoubt.data.records import ROLES
from vidoubt.data.roles import share_out
from vidoubt.errors import InputError

MAX_SIDE = 4096
SPARE_FRAMES = 5
"""How far labels may run past a video's end: re-encoding often loses the last frames."""

_USUAL_FPS = 30.0
_SHAPE_SLACK = 0.02

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    path: Path
    table: pd.DataFrame
    """As `Recording.truth`, but with the file's frame numbers and pixels."""
    modality: str | None = None
    """The camera on whose frames they were drawn, where that is known."""
    by_place: bool = False
    """`frame` is a place among the video's frames, each of which has a row."""
    drawn_at: Size | None = None
    """The size of the frames on which they were drawn, where the file gives it."""
    is_matched: bool = False
    """The file names this video and counts from 1, so neither is judged by the frame numbers."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a reader found of one video."""

    name: str
    cameras: Mapping[str, Path]
    """A video file or a folder of images, by modality."""
    boxes: Boxes | None = None
    fps: float | None = None
    role: str | None = None
    other_files: Sequence[Path] = ()


def choose_modalities(
    wanted: Sequence[str] | str | None, cameras: Mapping[str, Mapping[str, Path]]
) -> list[str]:
    """Those `wanted`, or else those that all videos have. `cameras` is by the video's name."""
    lacking = {
        modality: [name for name, has in cameras.items() if modality not in has]
        for modality in MODALITIES
    }
    if wanted is None:
        if all(lacking.values()):
            gaps = " and ".join(f"{names[0]} has no {key} frames" for key, names in lacking.items())
            raise InputError(f"The videos have no modality in common: {gaps}.")
        return [modality for modality in MODALITIES if not lacking[modality]]
    listed = wanted if isinstance(wanted, list | tuple) else [str(wanted)]
    if not listed or any(modality not in MODALITIES for modality in listed):
        raise InputError(f"data.modalities must list rgb, thermal or both, not {wanted!r}.")
    for modality in listed:
        if lacking[modality]:
            name = lacking[modality][0]
            raise InputError(
                f"data.modalities: {name} has no {modality}, only {', '.join(cameras[name])}."
            )
    return [modality for modality in MODALITIES if modality in listed]


def open_footage(
    sources: Sequence[Source],
    *,
    classes: Sequence[str],
    modalities: Sequence[str],
    shares: Mapping[str, float],
    height: int | None,
) -> Footage:
    """Sources without a role are shared out, or held out if they have no labels to learn from."""
    check_height(height)
    _check_shares(shares)
    by_role: dict[str | None, list[Recording]] = {role: [] for role in (*ROLES, None)}
    files: list[Path] = []
    for source in sources:
        recording, used = open_recording(source, modalities, height)
        by_role[source.role or (None if source.boxes else "held_out")].append(recording)
        files += used
    shared = share_out(by_role[None], {role: shares.get(role, 0) for role in ROLES})
    videos = {role: by_role[role] + shared[role] for role in ROLES}
    return Footage(classes=classes, modalities=modalities, videos=videos, files=files)


def check_height(height: int | None) -> None:
    if height is not None and (type(height) is not int or height < 1):
        raise InputError(f"data.height must be a number of pixels or null, not {height!r}.")


def check_fps(fps: float) -> float:
    if not isinstance(fps, int | float) or not 0 < fps < np.inf:
        raise InputError(f"data.fps must be a number above 0, not {fps!r}.")
    return float(fps)


def _check_shares(shares: Mapping[str, float]) -> None:
    if not isinstance(shares, Mapping) or not all(
        role in ROLES and isinstance(share, int | float) and 0 <= share < np.inf
        for role, share in shares.items()
    ):
        raise InputError(f"data.shares must give {', '.join(ROLES)} 0 or more, not {shares!r}.")


def open_recording(
    source: Source, modalities: Sequence[str], height: int | None
) -> tuple[Recording, list[Path]]:
    """Also returns the files that it rests on."""
    boxes = source.boxes
    # Boxes drawn on a camera that is not in use still take their scale from it.
    readers = {
        modality: PictureReader(source.cameras[modality], modality)
        for modality in MODALITIES
        if modality in source.cameras
        and (modality in modalities or (boxes and boxes.modality == modality))
    }
    if len(readers) == 2:
        _check_pair(*readers.values())
    lead = readers[modalities[0]]
    size = _scaled(lead, height)
    numbers = lead.frames.numbers
    known = numbers if isinstance(numbers, range) else set(numbers)

    def read(number: int) -> Shot:
        if int(number) not in known:
            raise InputError(f"{lead.frames.path} has no frame {number}.")
        return {modality: readers[modality].read(number, size) for modality in modalities}

    fps = check_fps((lead.frames.fps or _USUAL_FPS) if source.fps is None else source.fps)
    files = [file for reader in readers.values() for file in reader.frames.files]
    read_truth = None
    if boxes:
        canvas = readers.get(boxes.modality or "", lead)
        drawn_at = boxes.drawn_at or canvas.size
        read_truth = _fitted(_numbered(boxes, canvas.frames), drawn_at, size).copy
        files.append(boxes.path)
    recording = Recording(source.name, numbers, read, fps=fps, read_truth=read_truth)
    return recording, [*files, *source.other_files]


def _check_pair(rgb: PictureReader, thermal: PictureReader) -> None:
    pair = f"{rgb.frames.path} and {thermal.frames.path}"
    if unpaired := set(rgb.frames.numbers) ^ set(thermal.frames.numbers):
        raise InputError(
            f"{pair} must have the same frames, but have {len(rgb.frames.numbers)} and "
            f"{len(thermal.frames.numbers)}, and only one has frame {min(unpaired)}."
        )
    down, across = np.divide(rgb.size, thermal.size)
    if abs(down / across - 1) > _SHAPE_SLACK:
        sizes = " and ".join("{}x{}".format(*reader.size) for reader in (rgb, thermal))
        raise InputError(f"{pair} must have the same shape up to scale, but are {sizes}.")


def _scaled(reader: PictureReader, height: int | None) -> Size:
    rows, columns = reader.size
    if height is not None:
        rows, columns = height, max(1, round(columns * height / rows))
    if max(rows, columns) > MAX_SIDE:
        raise InputError(
            f"{reader.frames.path}: frames of {rows}x{columns} are above the limit of {MAX_SIDE} "
            "pixels a side. Scale them down with data.height."
        )
    return rows, columns


def _numbered(boxes: Boxes, frames: Frames) -> pd.DataFrame:
    """The rows of the frames that exist, under the video's numbers."""
    table, numbers = boxes.table, frames.numbers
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
    if first == 0 and numbers[0] == 1:
        table = table.assign(frame=table["frame"] + 1)
    elif frames.is_from_zero and last < numbers[-1]:  # Nothing shows how the labels count.
        log.warning("%s: frame 1 is taken to be %s.", boxes.path, frames.files[0])
    exists = table["frame"].isin(numbers)
    if last > numbers[-1] + SPARE_FRAMES or not exists.any():
        raise InputError(
            f"{mismatch}: it labels frames {first} to {last}, "
            f"and the video has {numbers[0]} to {numbers[-1]}."
        )
    return table[exists]


def _fitted(table: pd.DataFrame, drawn_at: Size, size: Size) -> pd.DataFrame:
    """Scaled and clipped to the frame, in time order."""
    limits = np.tile(size[::-1], 2)
    corners = np.clip(table[XYXY].to_numpy() * (limits / np.tile(drawn_at[::-1], 2)), 0, limits)
    has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    fitted = table.assign(**dict(zip(XYXY, corners.T, strict=True)))[has_area]
    return fitted.sort_values("frame", kind="stable", ignore_index=True)
