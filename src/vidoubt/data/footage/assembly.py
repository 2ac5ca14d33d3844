"""Join the cameras and the boxes of each video into `CameraSet`. Files are opened on first use."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY, Size
from vidoubt.bounds import MAX_SIDE
from vidoubt.data.footage.frames import Frames, PictureReader, declared_rate, frame_files
from vidoubt.data.footage.records import MODALITIES, NO_CLASS, CameraFrame, CameraSet, CameraVideo
from vidoubt.data.records import SPLITS, LazyNumbers, check_side
from vidoubt.data.schema import Shares
from vidoubt.data.splits import share_out
from vidoubt.errors import InputError

SPARE_FRAMES = 5
"""How far labels may run past a video's end: re-encoding often loses the last frames."""

_USUAL_LOSS = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    path: Path
    read: Callable[[], pd.DataFrame]
    """As `CameraVideo.targets`, but with the file's frame numbers and pixels."""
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


_USUAL_FPS = 30.0
_SHAPE_SLACK = 0.02
_SCALE_DOWN = "Scale them down with data.height."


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

    def cameras_for(self, modalities: Sequence[str]) -> dict[str, Path]:
        """Boxes drawn on a camera that is not in use still take their scale from it."""
        used = {*modalities, self.boxes and self.boxes.modality}
        return {name: self.cameras[name] for name in MODALITIES if name in used & {*self.cameras}}

    def files(self, modalities: Sequence[str]) -> list[Path]:
        videos = self.cameras_for(modalities).values()
        frames = [file for video in videos for file in frame_files(video)]
        return [*frames, *([self.boxes.path] if self.boxes else []), *self.other_files]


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


def open_camera_archive(
    sources: Sequence[Source],
    *,
    classes: Sequence[str],
    modalities: Sequence[str],
    shares: Shares,
    height: int | None,
    first_frame: int | None = None,
) -> CameraSet:
    """Sources without a role are shared out, or held out if they have no labels to learn from."""
    check_height(height)
    _check_shares(shares)
    by_role: dict[str | None, list[CameraVideo]] = {role: [] for role in (*SPLITS, None)}
    files: list[Path] = []
    for source in _counting_from(first_frame, sources):
        recording = open_recording(source, modalities, height)
        by_role[source.role or (None if source.boxes else "held_out")].append(recording)
        files += source.files(modalities)
    shared = share_out(by_role[None], shares)
    videos = {role: by_role[role] + shared[role] for role in SPLITS}
    return CameraSet(classes=classes, modalities=modalities, videos=videos, files=files)


def _counting_from(first_frame: int | None, sources: Sequence[Source]) -> list[Source]:
    if first_frame not in (None, 0, 1) or isinstance(first_frame, bool):
        raise InputError(f"data.first_frame must be 0, 1 or null, not {first_frame!r}.")

    @cache
    def find_without_zero() -> Path | None:
        files = (source.boxes for source in sources if source.boxes)
        return next((each.path for each in files if each.read()["frame"].min() > 0), None)

    def counted(boxes: Boxes) -> Boxes:
        return replace(boxes, first_frame=first_frame, find_without_zero=find_without_zero)

    return [replace(source, boxes=source.boxes and counted(source.boxes)) for source in sources]


def check_height(height: int | None) -> None:
    if height is not None and (type(height) is not int or not 1 <= height <= MAX_SIDE):
        raise InputError(f"data.height must be 1 to {MAX_SIDE} pixels or null, not {height!r}.")


def check_fps(fps: float) -> float:
    if not isinstance(fps, int | float) or not 0 < fps < np.inf:
        raise InputError(f"data.fps must be a number above 0, not {fps!r}.")
    return float(fps)


def _check_shares(shares: Shares) -> None:
    if not isinstance(shares, Mapping) or not all(
        role in SPLITS and isinstance(share, int | float) and 0 <= share < np.inf
        for role, share in shares.items()
    ):
        raise InputError(f"data.shares must give {', '.join(SPLITS)} 0 or more, not {shares!r}.")


def open_recording(source: Source, modalities: Sequence[str], height: int | None) -> CameraVideo:
    video, lead, fps = _Video(source, modalities, height), source.cameras[modalities[0]], source.fps
    if fps is None:
        fps = (None if lead.is_dir() else declared_rate(lead)) or _USUAL_FPS
    return CameraVideo(
        source.name,
        LazyNumbers(lambda: video.lead.frames.numbers),
        video.read,
        fps=check_fps(fps),
        read_targets=(lambda: video.targets.copy()) if source.boxes else None,
        read_uncut=video.uncut if source.boxes and source.boxes.is_mot else None,
    )


@dataclass
class _Video:
    source: Source
    modalities: Sequence[str]
    height: int | None

    @property
    def lead(self) -> PictureReader:
        return self._readers[self.modalities[0]]

    def read(self, number: int) -> CameraFrame:
        if int(number) not in self._known:
            raise InputError(f"{self.lead.frames.path} has no frame {number}.")
        return {name: self._readers[name].read(number, self._size) for name in self.modalities}

    @cached_property
    def targets(self) -> pd.DataFrame:
        assert self.source.boxes is not None
        return fitted(self.source.boxes, *self._labels(), self._size)

    def uncut(self) -> pd.DataFrame:
        return scaled(*self._labels(), self._size)

    def _labels(self) -> tuple[pd.DataFrame, Size]:
        """The file's rows under the video's frame numbers, and the size that they were drawn at."""
        boxes = self.source.boxes
        assert boxes is not None
        table = boxes.read()  # First, so that a damaged video does not hide its faults.
        canvas = self._readers.get(boxes.modality or "", self.lead)
        return numbered(boxes, table, canvas.frames), boxes.drawn_at or canvas.size

    @cached_property
    def _readers(self) -> dict[str, PictureReader]:
        cameras = self.source.cameras_for(self.modalities)
        readers = {name: PictureReader(path, name) for name, path in cameras.items()}
        if self.height is None:
            lead = readers[self.modalities[0]].frames
            check_side(lead.size, lead.path, _SCALE_DOWN)
        if len(readers) == 2:
            _check_pair(*readers.values())
        return readers

    @cached_property
    def _known(self) -> set[int]:
        return set(self.lead.frames.numbers)

    @cached_property
    def _size(self) -> Size:
        rows, columns = self.lead.size
        if self.height is not None:
            rows, columns = self.height, max(1, round(columns * self.height / rows))
        check_side((rows, columns), self.lead.frames.path, _SCALE_DOWN)
        return rows, columns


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
