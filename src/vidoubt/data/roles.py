"""Share videos out among training, validation and the held-out part."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from vidoubt.data.records import Video
from vidoubt.errors import InputError


def share_out[AnyVideo: Video](
    videos: Sequence[AnyVideo], shares: Mapping[str, float]
) -> dict[str, list[AnyVideo]]:
    """Whole videos, in order, if each role can have one; else a stretch of each video."""
    if not videos:
        return {role: [] for role in shares}
    if not any(shares.values()):
        raise InputError(f"data.shares leaves no role for video {videos[0].name}.")
    weights = np.array(list(shares.values()), dtype=float)
    spare = len(videos) - int(np.count_nonzero(weights))
    if spare < 0:
        parts = [
            [video.part(*span) for span in _spans(weights, len(video.numbers))] for video in videos
        ]
        by_role = [[part for part in column if part.numbers] for column in zip(*parts, strict=True)]
    else:
        counts = (weights > 0) + np.array([stop - start for start, stop in _spans(weights, spare)])
        by_role = [list(videos[start:stop]) for start, stop in _spans(counts, len(videos))]
    return dict(zip(shares, by_role, strict=True))


def _spans(weights: np.ndarray, total: int) -> list[tuple[int, int]]:
    edges = np.rint(np.cumsum([0, *weights]) / weights.sum() * total).astype(int)
    return list(pairwise(edges.tolist()))
