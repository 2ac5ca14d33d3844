"""Resize, smooth and fill one label map."""

import zlib

import cv2
import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import UNLABELLED, Labels, Size
from vidoubt.errors import InputError


def fingerprint(labels: Labels) -> int:
    """A checksum, by which a checkpoint recognises the frames that it was trained on."""
    return zlib.crc32(labels.tobytes())


def resize(labels: Labels, size: Size) -> Labels:
    """Take the label nearest to each new pixel's centre."""
    resized = cv2.resize(labels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(resized, dtype=np.uint8)


def nearest_places(length: int, new_length: int) -> NDArray[np.intp]:
    """The rows or columns that `resize` takes. OpenCV's fixed point differs from exact rounding."""
    places = np.arange(length, dtype=np.int32)[None]
    taken = cv2.resize(places, (new_length, 1), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(taken[0], dtype=np.intp)


def check_smoothing(kernel: int) -> None:
    if kernel % 2 != 1:
        raise InputError(f"data.smoothing must be an odd whole number, not {kernel!r}.")


def smooth(labels: Labels, kernel: int) -> Labels:
    """Box-filter each label's indicator and take the argmax; the lowest label wins a tie."""
    if kernel == 1:
        return labels
    winner = np.zeros_like(labels)
    most_votes = np.zeros(labels.shape, dtype=np.int32)
    for label in np.flatnonzero(np.bincount(labels.ravel())):
        indicator = (labels == label).view(np.uint8)
        votes = cv2.boxFilter(
            indicator, cv2.CV_32S, (kernel, kernel), normalize=False, borderType=cv2.BORDER_CONSTANT
        )
        winner[votes > most_votes] = label
        np.maximum(most_votes, votes, out=most_votes)
    return winner


def fill_unlabelled(labels: Labels) -> Labels:
    """Give each unlabelled pixel the nearest label, or class 0 in a frame that has none."""
    holes = labels == UNLABELLED
    if not holes.any():
        return labels
    if holes.all():
        return np.zeros_like(labels)
    # OpenCV numbers the labelled pixels from 1, in row order.
    _, nearest = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return labels[~holes][nearest - 1]
