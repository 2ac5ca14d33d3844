"""The frames of a video file or of a folder of images, as they are stored."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ImageOps

from vidoubt.data.files import entries, number_frames
from vidoubt.data.footage.records import Stored
from vidoubt.data.footage.video_file import VideoFile
from vidoubt.data.images import image_size, is_deep_colour, is_grey, open_image, read_deep_colour
from vidoubt.errors import InputError

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
VIDEO_SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_video_file(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def frame_files(video: Path) -> list[Path]:
    return list(filter(is_image, entries(video))) if video.is_dir() else [video]


class ImageFolder:
    """Frames go by the numbers in their names, plus one where those start at 0."""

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
        """One frame cannot tell: a colour video may start or end in black."""
        samples = (self._frames[self.numbers[at]] for at in (0, len(self.numbers) // 2, -1))
        return all(is_grey(read_deep_colour(file)) for file in samples)


Frames = ImageFolder | VideoFile


def open_frames(path: Path) -> Frames:
    return ImageFolder(path) if path.is_dir() else VideoFile(path)
