"""Build a `CameraSet` from the frames and label files that a reader has found.

Boxes are renumbered, scaled and clipped to fit their frames. Files are opened on first use.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY, Size
from vidoubt.data.footage.frames import Frames, ImageReader, declared_rate, frame_files
from vidoubt.data.footage.records import MODALITIES, NO_CLASS, CameraFrame, CameraSet, CameraVideo
from vidoubt.data.records import SPLITS, LazyNumbers, check_side
from vidoubt.data.schema import Shares
from vidoubt.data.splits import share_out
from vidoubt.errors import InputError

_SPARE_FRAMES = 5
"""How far labels may run past a video's end: re-encoding often loses the last frames."""

_USUAL_LOSS = 0.1
"""The share of boxes that may lie outside their frames without a warning."""
_USUAL_FPS = 30.0
_SHAPE_SLACK = 0.02
_SCALE_DOWN = "Scale them down with data.height."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    """A video's label file."""

    path: Path
    read: Callable[[], pd.DataFrame]
    """As `CameraVideo.targets`, but with the file's frame numbers and pixels."""
    modality: str | None = None
    """The camera on whose frames they were drawn, where that is known."""
    by_place: bool = False
    """`frame` is a place among the video's frames, each of which has a row."""
    drawn_at: Size | None = None
    """The size of the frames on which they were drawn, where the file gives it."""
    is_mot: bool = False
    """In MOT's layout, whose benchmark scores tracks against boxes that reach beyond the frame."""


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a reader found of one video."""

    name: str
    cameras: Mapping[str, Path]
    """A video file or a folder of images, by modality."""
    boxes: Boxes | None = None
    fps: float | None = None
    split: str | None = None
    other_files: Sequence[Path] = ()

    def cameras_for(self, modalities: Sequence[str]) -> dict[str, Path]:
        """The cameras in use, and the one that the boxes were drawn on, which gives their scale."""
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
    listed = [wanted] if isinstance(wanted, str) else wanted
    for modality in listed:
        if lacking[modality]:
            name = lacking[modality][0]
            raise InputError(
                f"data.modalities: {name} has no {modality}, only {', '.join(cameras[name])}."
            )
    return [modality for modality in MODALITIES if modality in listed]


def assemble(
    sources: Sequence[Source],
    *,
    classes: Sequence[str],
    modalities: Sequence[str],
    shares: Shares,
    height: int | None,
    first_frame: int | None = None,
) -> CameraSet:
    """Make the dataset. Sources without a split go by `shares`, or are held out if unlabelled."""
    numbering = _Numbering(first_frame, [source.boxes for source in sources if source.boxes])
    by_split: dict[str | None, list[CameraVideo]] = {split: [] for split in (*SPLITS, None)}
    files: list[Path] = []
    for source in sources:
        video = open_video(source, modalities, height, numbering)
        by_split[source.split or (None if source.boxes else "held_out")].append(video)
        files += source.files(modalities)
    shared = share_out(by_split[None], shares)
    videos = {split: by_split[split] + shared[split] for split in SPLITS}
    return CameraSet(classes=classes, modalities=modalities, videos=videos, files=files)


def open_video(
    source: Source,
    modalities: Sequence[str],
    height: int | None,
    numbering: _Numbering | None = None,
) -> CameraVideo:
    """Without a `numbering`, the label file's frame numbers are taken as they are."""
    video = _Video(source, modalities, height, numbering)
    lead, fps = source.cameras[modalities[0]], source.fps
    if fps is None:
        fps = (None if lead.is_dir() else declared_rate(lead)) or _USUAL_FPS
    return CameraVideo(
        source.name,
        LazyNumbers(lambda: video.lead.frames.numbers),
        video.read,
        fps=float(fps),
        read_targets=video.read_targets if source.boxes else None,
        read_uncut=video.uncut if source.boxes and source.boxes.is_mot else None,
    )


@dataclass
class _Video:
    """Reads one video's frames and boxes at one common size."""

    source: Source
    modalities: Sequence[str]
    height: int | None
    numbering: _Numbering | None

    @property
    def lead(self) -> ImageReader:
        return self._readers[self.modalities[0]]

    def read(self, number: int) -> CameraFrame:
        if int(number) not in self._known:
            raise InputError(f"{self.lead.frames.path} has no frame {number}.")
        return {name: self._readers[name].read(number, self._size) for name in self.modalities}

    def read_targets(self) -> pd.DataFrame:
        return self._targets.copy()

    @cached_property
    def _targets(self) -> pd.DataFrame:
        assert self.source.boxes is not None
        return _fitted(self.source.boxes, *self._labels(), self._size)

    def uncut(self) -> pd.DataFrame:
        return _scaled(*self._labels(), self._size)

    def _labels(self) -> tuple[pd.DataFrame, Size]:
        """The file's rows under the video's frame numbers, and the size that they were drawn at."""
        boxes = self.source.boxes
        assert boxes is not None
        table = boxes.read()  # First, so that a damaged video does not hide its faults.
        canvas = self._readers.get(boxes.modality or "", self.lead)
        return _numbered(boxes, table, canvas.frames, self.numbering), boxes.drawn_at or canvas.size

    @cached_property
    def _readers(self) -> dict[str, ImageReader]:
        cameras = self.source.cameras_for(self.modalities)
        readers = {name: ImageReader(path, name) for name, path in cameras.items()}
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


def _check_pair(rgb: ImageReader, thermal: ImageReader) -> None:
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


@dataclass
class _Numbering:
    """How a dataset's label files number a video's first frame."""

    first_frame: int | None
    """With None, a file counts from 0 if it has a frame 0."""
    files: Sequence[Boxes]

    def is_from_zero(self, path: Path, first: int, frames: Frames) -> bool:
        """`first` is the lowest frame number in the file at `path`."""
        if self.first_frame == 1 and first == 0:
            raise InputError(f"{path} has a frame 0, but data.first_frame is 1. Set it to 0.")
        if self.first_frame is not None:
            return self.first_frame == 0
        if first > 0 or frames.numbers[0] > 1:
            return False
        if other := self._file_without_zero:
            raise InputError(
                f"{path} has a frame 0, and {other} has none. "
                "If all label files count from 0, set data.first_frame=0."
            )
        return True

    @cached_property
    def _file_without_zero(self) -> Path | None:
        return next((each.path for each in self.files if each.read()["frame"].min() > 0), None)


def _numbered(
    boxes: Boxes, table: pd.DataFrame, frames: Frames, numbering: _Numbering | None
) -> pd.DataFrame:
    """The rows of the frames that exist, under the video's numbers."""
    numbers = frames.numbers
    if table.empty:
        return table
    if numbering is None:
        return table[table["frame"].isin(numbers)]
    mismatch = f"{boxes.path} does not fit {frames.path}"
    if boxes.by_place:
        if not 0 <= len(table) - len(numbers) <= _SPARE_FRAMES:
            raise InputError(f"{mismatch}: it has {len(table)} rows for {len(numbers)} frames.")
        return table.iloc[: len(numbers)].assign(frame=list(numbers))
    first, last = table["frame"].min(), table["frame"].max()
    if numbering.is_from_zero(boxes.path, first, frames):
        table = table.assign(frame=table["frame"] + 1)
    elif numbering.first_frame is None and frames.is_from_zero and last < numbers[-1]:
        message = "%s: frame 1 is taken to be image 0 of %s. Set data.first_frame to 0 or 1."
        log.warning(message, boxes.path, frames.path)
    exists = table["frame"].isin(numbers)
    if last > numbers[-1] + _SPARE_FRAMES or not exists.any():
        raise InputError(
            f"{mismatch}: it labels frames {first} to {last}, "
            f"and the video has {numbers[0]} to {numbers[-1]}."
        )
    return table[exists]


def _scaled(table: pd.DataFrame, drawn_at: Size, size: Size) -> pd.DataFrame:
    corners = table[XYXY].to_numpy() * np.tile(np.divide(size, drawn_at)[::-1], 2)
    return table.assign(**dict(zip(XYXY, corners.T, strict=True)))


def _fitted(boxes: Boxes, table: pd.DataFrame, drawn_at: Size, size: Size) -> pd.DataFrame:
    """The boxes of the classes, scaled and clipped to the frame, in time order."""
    table = table[table["label"] != NO_CLASS]
    corners = np.clip(_scaled(table, drawn_at, size)[XYXY].to_numpy(), 0, np.tile(size[::-1], 2))
    has_area = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    lost = (table[XYXY].to_numpy().any(axis=1) & ~has_area).sum()  # 0 0 0 0 means "absent".
    if lost > _USUAL_LOSS * len(table):
        message = "%s: %d of %d boxes have no area in frames of %dx%d, and are dropped."
        log.warning(message, boxes.path, lost, len(table), *drawn_at)
    kept = table.assign(**dict(zip(XYXY, corners.T, strict=True)))[has_area]
    return kept.sort_values("frame", kind="stable", ignore_index=True)
