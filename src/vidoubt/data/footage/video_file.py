"""The frames of a video file, in the order and the way up that a player shows them."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from vidoubt.arrays import Size
from vidoubt.data.footage.records import Stored
from vidoubt.data.limits import check_stored_size
from vidoubt.errors import InputError

_OPEN_DECODERS = 16
_HEADER_SLACK = 2  # Intact files often declare a frame or two more than they hold.
_SOUND_SLACK = 0.5  # seconds; a sound codec's delay and padding count in a file's duration


class VideoFile:
    """Frames count from 1. They are reached by decoding, as seeking by time can miss by a frame."""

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
        """Headers miscount trimmed files and dropped frames, so count packets, undecoded."""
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
    """A cover picture is a video stream too."""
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
    """Phones store video on its side or mirrored. `frame.rotation` alone takes a mirror for a
    half turn."""
    if not frame.rotation and "DISPLAYMATRIX" not in frame.side_data:
        return stored
    matrix = np.frombuffer(bytes(frame.side_data["DISPLAYMATRIX"]), np.int32).reshape(3, 3)
    is_mirrored = np.linalg.det(matrix[:2, :2]) < 0
    return np.rot90(stored[::-1] if is_mirrored else stored, round(frame.rotation / 90))


@lru_cache(maxsize=_OPEN_DECODERS)
def _decoder(video: VideoFile, process: int, thread: int) -> _Decoder:
    """Workers must not share a place in a file, nor a thousand videos stay open."""
    return _Decoder(video.path)
