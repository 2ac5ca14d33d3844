"""The largest frames that are read. Readers check them by a file's header, before decoding it."""

from collections.abc import Sequence

from vidoubt.errors import InputError

MAX_SIDE = 4096
"""Of the frames that a study works on."""
MAX_STORED_PIXELS = 8192 * 8192
"""Of a file's frames, which may then be scaled down."""


def check_side(size: Sequence[int], source: object, advice: str = "") -> None:
    if max(size) > MAX_SIDE:
        raise InputError(
            f"{source}: frames of {size[0]}x{size[1]} are above the limit of {MAX_SIDE} pixels a "
            f"side. {advice}".strip()
        )


def check_stored_size(size: Sequence[int], source: object) -> None:
    if size[0] * size[1] > MAX_STORED_PIXELS:
        raise InputError(
            f"{source}: frames of {size[0]}x{size[1]} are above the limit of "
            f"{MAX_STORED_PIXELS:,} pixels for a file. Save them smaller."
        )
