"""The frames of a video file or of a folder of images, as they are stored."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vidoubt.data.files import number_frames
from vidoubt.errors import InputError

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv")

Stored = Annotated[NDArray[np.integer], "row col [rgb]"]
"""Colour in 8 bits, or grey with more."""

_OPEN_DECODERS = 16
_HEADER_SLACK = 2  # Intact files often declare a frame or two more than they hold.


def entries(folder: Path) -> list[Path]:
    """What a folder holds, but for hidden files."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


class ImageFolder:
    """Frames go by the numbers in their names, plus one where those start at 0."""

    fps = None

    def __init__(self, path: Path) -> None:
        names = {file: file.stem for file in entries(path) if is_image(file)}
        if not names:
            raise InputError(f"{path} holds no images ({', '.join(IMAGE_SUFFIXES)}).")
        frames, *others = number_frames(names).values()
        if others:
            one, other = (min(series.values()).name for series in (frames, others[0]))
            raise InputError(f"{path} mixes videos ({one}, {other}). Give each its own folder.")
        self.path = path
        self.is_from_zero = 0 in frames
        self._frames = {number + self.is_from_zero: file for number, file in frames.items()}
        self.numbers: Sequence[int] = list(self._frames)
        self.files = list(frames.values())

    def read(self, number: int) -> Stored:
        file = self._frames[number]
        try:
            with Image.open(file) as image:
                mode = image.mode
                stored = np.array(image if mode.startswith("I") else image.convert("RGB"))
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"{file}: frame {number} cannot be read: {error}") from error
        if mode == "F":
            raise InputError(f"{file}: frame {number} holds floats. Save it in 8 or 16 bits.")
        return stored


class VideoFile:
    """Frames count from 1. They are reached by decoding, as seeking by time can miss by a frame."""

    is_from_zero = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path]
        try:
            with av.open(str(path.absolute())) as container:
                if not container.streams.video:
                    raise InputError(f"{path} holds no video.")
                stream = container.streams.video[0]
                self.fps = float(stream.average_rate or stream.guessed_rate or 0) or None
                self.numbers: Sequence[int] = range(1, self._count(container) + 1)
        except av.FFmpegError as error:
            raise InputError(f"{path}: frame 1 cannot be read: {error.strerror}.") from error

    def read(self, number: int) -> Stored:
        decoder = _decoder(self, os.getpid(), threading.get_ident())
        stored = decoder.read(number)
        if number == self.numbers[-1]:
            decoder.rewind()  # Frees the file and the codec's buffers.
        return stored

    def _count(self, container: av.container.InputContainer) -> int:
        """Headers miscount trimmed files and dropped frames, so count packets, undecoded."""
        stream = container.streams.video[0]
        stored, shown, seconds = 0, 0, 0.0
        for packet in container.demux(stream):
            if packet.size:
                stored += 1
                shown += not (packet.is_discard or packet.is_corrupt)
                end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                seconds = max(seconds, end * float(stream.time_base or 0))
        fps = self.fps or 0
        # Beside a sound track, the file's duration need not be the video's.
        duration = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
        declared = stream.frames or duration * fps
        if not shown or declared > max(stored, seconds * fps) + _HEADER_SLACK:
            raise InputError(f"{self.path} is cut short: frame {shown + 1} cannot be read.")
        return shown


Frames = ImageFolder | VideoFile


def open_frames(path: Path) -> Frames:
    return ImageFolder(path) if path.is_dir() else VideoFile(path)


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
        try:
            while self._frame is None or self._number < number:
                self._frame = next(self._frames)
                self._number += 1
        except (av.FFmpegError, StopIteration) as error:
            fault = f"frame {self._number + 1} cannot be read"
            self.rewind()
            reason = getattr(error, "strerror", "the video ends before it")
            raise InputError(f"{self._path}: {fault}: {reason}.") from error
        channels = self._frame.format.components
        is_deep = len(channels) == 1 and channels[0].bits > 8
        stored: np.ndarray = self._frame.to_ndarray(format="gray16le" if is_deep else "rgb24")
        # Phones store upright video on its side. The copy keeps callers out of the codec's buffer.
        return np.rot90(stored, round(self._frame.rotation / 90)).copy()


def _decode(path: Path) -> Iterator[av.VideoFrame]:
    with av.open(str(path.absolute())) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1  # A codec's threads do not survive a fork.
        yield from container.decode(stream)


@lru_cache(maxsize=_OPEN_DECODERS)
def _decoder(video: VideoFile, process: int, thread: int) -> _Decoder:
    """Workers must not share a place in a file, nor a thousand videos stay open."""
    return _Decoder(video.path)
