"""Read the frames of a video file or a folder of images, as upright 8-bit RGB."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import Annotated

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray
from PIL import ImageOps

from vidoubt.arrays import RGBImage, Size
from vidoubt.data.files import entries, number_frames
from vidoubt.data.images import (
    check_stored_size,
    image_size,
    is_deep_colour,
    is_grey,
    open_image,
    read_deep_colour,
)
from vidoubt.data.records import check_size
from vidoubt.errors import InputError

Stored = Annotated[NDArray[np.integer], "row col [rgb]"]
"""A frame as its file has it: colour in 8 bits, or grey with more."""

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv")

_MIN_SPREAD = 64  # counts; stretching an empty scene further would only show its noise
_OPEN_DECODERS = 16
_HEADER_SLACK = 2  # Intact files often declare a frame or two more than they hold.
_SOUND_SLACK = 0.5  # seconds; a sound codec's delay and padding count in a file's duration


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def frame_files(video: Path) -> list[Path]:
    return list(filter(is_image, entries(video))) if video.is_dir() else [video]


class ImageReader:
    """Reads one camera's video as 8-bit RGB images of any size."""

    def __init__(self, path: Path, modality: str) -> None:
        self.frames = open_frames(path)
        self._modality = modality

    @cached_property
    def _first(self) -> tuple[Size, np.ndarray | None]:
        """The first frame's size, and the tone curve that it sets if it has 16 bits."""
        first = self.frames.read(self.frames.numbers[0])
        return first.shape[:2], _levels(first) if first.ndim == 2 else None

    @property
    def size(self) -> Size:
        """The frames' size once they are upright, which may differ from the header's."""
        return self._first[0]

    def read(self, number: int, size: Size) -> RGBImage:
        _, levels = self._first
        stored = self.frames.read(number)
        source = f"frame {number} of {self.frames.path}"
        check_size(stored.shape[:2], source, self.size, "its first frame")
        if (stored.ndim == 2) != (levels is not None):
            raise InputError(f"Bit depths differ: {source} is unlike its first frame.")
        image: np.ndarray = stored
        if levels is not None:
            image = levels.take(stored, mode="clip")
        elif self._modality == "thermal":
            image = cv2.cvtColor(stored, cv2.COLOR_RGB2GRAY)
        if size != self.size:
            image = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        return image


def _levels(first: Stored) -> np.ndarray:
    """The 8-bit grey for each 16-bit count.

    The curve flattens beyond the first frame's range, so that hotter things, which come later, are
    brighter still and never reach white.
    """
    counts = np.arange(2**16)
    low, high = np.percentile(first, [0.1, 99.9])  # Dead pixels do not set the range.
    if first.min() == first.max():  # A blank frame says nothing about the range.
        low, high = counts[0], counts[-1]
    away = (counts - (low + high) / 2) / max((high - low) / 2, _MIN_SPREAD)
    return (128 + 127 * away / np.hypot(1, away)).astype(np.uint8)


def open_frames(path: Path) -> Frames:
    return ImageFolder(path) if path.is_dir() else VideoFile(path)


class ImageFolder:
    """A folder's images, by the numbers in their names, plus one where those start at 0."""

    def __init__(self, path: Path) -> None:
        if not (names := {file: file.stem for file in frame_files(path)}):
            raise InputError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
        frames, *others = number_frames(names).values()
        if others:
            one, other = (min(series.values()).name for series in (frames, others[0]))
            raise InputError(f"{path} mixes videos ({one}, {other}). Give each its own folder.")
        self.path = path
        self.is_from_zero = 0 in frames
        self._frames = {number + self.is_from_zero: file for number, file in frames.items()}
        self.numbers: Sequence[int] = list(self._frames)
        self.size = image_size(self._frames[self.numbers[0]])

    def read(self, number: int) -> Stored:
        file = self._frames[number]
        source = f"{file}: frame {number}"
        with open_image(file, source) as image:
            if image.mode == "F":
                raise InputError(f"{source} holds floats. Save it in 8 or 16 bits.")
            if is_deep_colour(image) and self._is_deep_grey:
                return read_deep_colour(file)[..., 0]
            ImageOps.exif_transpose(image, in_place=True)
            stored = np.array(image if image.mode.startswith("I") else image.convert("RGB"))
        if stored.dtype.kind == "i" and not 0 <= stored.min() <= stored.max() < 2**16:
            raise InputError(f"{source} holds counts beyond 0 to 65535. Save it in 16 bits.")
        return stored

    @cached_property
    def _is_deep_grey(self) -> bool:
        """Judged on three frames, as a colour video may start or end in black."""
        samples = (self._frames[self.numbers[at]] for at in (0, len(self.numbers) // 2, -1))
        return all(is_grey(read_deep_colour(file)) for file in samples)


class VideoFile:
    """A video file's frames, from 1. It decodes up to each, as seeking can miss by a frame."""

    is_from_zero = False

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with av.open(path.absolute()) as container:
                if not (stream := _video_stream(container)):
                    raise InputError(f"{path} holds no video.")
                self.size: Size = stream.codec_context.height, stream.codec_context.width
                check_stored_size(self.size, path)
                self.numbers: Sequence[int] = range(1, self._count(container, stream) + 1)
        except av.FFmpegError as error:
            raise InputError(f"{path}: frame 1 cannot be read: {error.strerror}.") from error

    def read(self, number: int) -> Stored:
        decoder = _decoder(self, os.getpid(), threading.get_ident())
        stored = decoder.read(number)
        if number == self.numbers[-1]:
            decoder.rewind()  # Frees the file and the codec's buffers.
        return stored

    def _count(self, container: InputContainer, stream: av.VideoStream) -> int:
        """Count frames by their packets, as headers miscount trimmed files and dropped frames."""
        stored, shown, has_begun = 0, 0, False
        ends: dict[int, float] = defaultdict(float)
        for packet in container.demux():
            if not packet.size:
                continue
            end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
            index = packet.stream_index
            ends[index] = max(ends[index], end * float(packet.time_base or 0))
            if index == stream.index:
                stored += 1
                has_begun |= packet.is_keyframe
                shown += has_begun and not (packet.is_discard or packet.is_corrupt)
        fps = _rate(stream) or 0
        if stream.frames:
            lacking = stream.frames - max(stored, ends[stream.index] * fps)
        else:  # The file's duration is that of its longest stream.
            seconds = (container.duration or 0) / av.time_base - max(ends.values(), default=0)
            lacking = (seconds - _SOUND_SLACK * (len(ends) > 1)) * fps
        if not shown or lacking > _HEADER_SLACK:
            raise InputError(f"{self.path} is cut short: frame {shown + 1} cannot be read.")
        return shown


def declared_rate(path: Path) -> float | None:
    """Frames a second, by the header. A damaged file has none, and is refused when it is read."""
    with suppress(av.FFmpegError), av.open(path.absolute()) as container:
        if stream := _video_stream(container):
            return _rate(stream)
    return None


def _video_stream(container: InputContainer) -> av.VideoStream | None:
    """The first video stream that is not a cover image."""
    moving = (s for s in container.streams.video if Disposition.attached_pic not in s.disposition)
    return next(moving, None)


def _rate(stream: av.VideoStream) -> float | None:
    return float(stream.average_rate or stream.guessed_rate or 0) or None


class _Decoder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.rewind()

    def rewind(self) -> None:
        self._frames = _decode(self._path)
        self._number = 0
        self._frame: av.VideoFrame | None = None

    def read(self, number: int) -> Stored:
        if number < self._number:
            self.rewind()
        while self._frame is None or self._number < number:
            self._frame = self._next()
            self._number += 1
        channels = self._frame.format.components
        is_deep = len(channels) == 1 and channels[0].bits > 8
        # The converter's threads survive a fork no better than the codec's.
        stored = self._frame.to_ndarray(format="gray16le" if is_deep else "rgb24", threads=1)
        return _upright(stored, self._frame).copy()  # Keeps callers out of the codec's buffer.

    def _next(self) -> av.VideoFrame:
        try:
            frame = next(self._frames, None)
            # Most codecs paint over what they cannot decode, and only flag the frame.
            if frame and not frame.is_corrupt:
                return frame
            reason = "it is damaged" if frame else "the video ends before it"
        except av.FFmpegError as error:
            reason = str(error.strerror)
        number = self._number + 1
        self.rewind()
        raise InputError(f"{self._path}: frame {number} cannot be read: {reason}.")


def _decode(path: Path) -> Iterator[av.VideoFrame]:
    with av.open(path.absolute()) as container:
        stream = _video_stream(container)
        assert stream is not None
        stream.codec_context.thread_count = 1  # A codec's threads do not survive a fork.
        # A piece of a longer stream starts with frames that refer to lost ones.
        for packet in dropwhile(lambda each: not each.is_keyframe, container.demux(stream)):
            yield from packet.decode()


def _upright(stored: np.ndarray, frame: av.VideoFrame) -> Stored:
    """Turn and mirror a frame as its header says. `frame.rotation` takes a mirror for a turn."""
    if not frame.rotation and "DISPLAYMATRIX" not in frame.side_data:
        return stored
    matrix = np.frombuffer(bytes(frame.side_data["DISPLAYMATRIX"]), np.int32).reshape(3, 3)
    is_mirrored = np.linalg.det(matrix[:2, :2]) < 0
    return np.rot90(stored[::-1] if is_mirrored else stored, round(frame.rotation / 90))


@lru_cache(maxsize=_OPEN_DECODERS)
def _decoder(video: VideoFile, process: int, thread: int) -> _Decoder:
    """A decoder for each process and thread, as each has its own position. Few stay open."""
    return _Decoder(video.path)


Frames = ImageFolder | VideoFile
