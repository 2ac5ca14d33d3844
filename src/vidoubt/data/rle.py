"""COCO's compressed run-length masks, as runs. pycocotools gives only whole arrays of pixels."""

import numpy as np
from numpy.typing import NDArray

_BITS = 5
_SIGN, _GOES_ON = 16, 32
_MOST_DIGITS = 7


def run_lengths(text: str) -> NDArray[np.int64]:
    """Lengths of runs outside and inside the mask in turn, down each column of the frame.

    Each character from "0" to "o" is a digit of a signed number, lowest digit first. From the
    fourth on, a number is the change from the run before last. Raises `ValueError` for other text.
    """
    digits = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    if not len(digits) or digits.min() < 0 or digits.max() >= 2 * _GOES_ON:
        raise ValueError("is not COCO's compressed run-length text")
    if digits[-1] >= _GOES_ON:
        raise ValueError("is cut short")
    lasts = np.flatnonzero(digits < _GOES_ON)
    firsts = np.concatenate([[0], lasts[:-1] + 1])
    places = np.arange(len(digits)) - np.repeat(firsts, lasts - firsts + 1)
    values = digits % _GOES_ON
    values[lasts] -= 2 * (values[lasts] & _SIGN)
    lengths: NDArray[np.int64] = np.add.reduceat(values << _BITS * places, firsts)
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    if places.max() >= _MOST_DIGITS or lengths.min() < 0:
        raise ValueError("has a run of impossible length")
    return lengths


def is_inside(lengths: NDArray[np.int64], pixels: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether the mask covers each of `pixels`, which are rising places in the runs' order."""
    ends = np.searchsorted(pixels, lengths.cumsum())
    return np.repeat(np.arange(len(lengths)) % 2 == 1, np.diff(ends, prepend=0))
