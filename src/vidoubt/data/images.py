"""Open image files, for labels and camera frames alike."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from vidoubt.arrays import Size
from vidoubt.errors import InputError

MAX_STORED_PIXELS = 8192 * 8192
"""The most pixels that a file's frames may have, before they are scaled down."""


def check_stored_size(size: Sequence[int], source: object) -> None:
    if size[0] * size[1] > MAX_STORED_PIXELS:
        raise InputError(
            f"{source}: frames of {size[0]}x{size[1]} are above the limit of "
            f"{MAX_STORED_PIXELS:,} pixels for a file. Save them smaller."
        )


@contextmanager
def open_image(path: Path, source: object = None) -> Iterator[ImageFile.ImageFile]:
    """Open an image, reading only its header. Errors name `source`, or else the path."""
    try:
        with Image.open(path) as image:
            check_stored_size(image.size[::-1], path)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is above the limit of {MAX_STORED_PIXELS:,} pixels.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{source or path} cannot be read as an image: {error}") from error


def image_size(path: Path) -> Size:
    with open_image(path) as image:
        return image.height, image.width


def is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether it has several 16-bit channels, of which Pillow would keep only the high bytes."""
    return len(image.getbands()) > 1 and any(";16" in str(tile.args) for tile in image.tile)


def read_deep_colour(path: Path) -> NDArray[np.uint16]:
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
    if (stored := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
        raise OSError("its 16-bit channels are damaged")
    return np.asarray(stored[..., ::-1], np.uint16)


def is_grey(channels: NDArray[np.integer]) -> bool:
    return bool((channels == channels[..., :1]).all())
