"""Divide videos among train, validation and held_out, by `data.shares` or `data.sequences`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from vidoubt.data.records import SPLITS, Video
from vidoubt.data.schema import Sequences, Shares, as_dict
from vidoubt.errors import InputError, try_all

_ORDER_TOLERANCE = 0.05
"""The part of all frames that may be misplaced so that neighbours by name stay together."""

Parts = NDArray[np.float64]
"""Parts of all frames, which sum to 1."""


def pick_sequences(
    listed: Sequences, found: Collection[str], name_of: Callable[[object], str] = str
) -> dict[str, str | None]:
    """The split of each sequence that is used. None leaves it to `data.shares`."""
    if listed is None:
        return dict.fromkeys(found)
    by_split: Mapping = listed if isinstance(listed, Mapping) else {None: listed}
    splits: dict[str, str | None] = {}
    for split, names in by_split.items():
        key = f"data.sequences.{split}" if split else "data.sequences"
        for name in map(name_of, [names] if isinstance(names, int | str) else names or []):
            if name not in found:
                raise InputError(
                    f"{key} lists {name}, but data.root holds only {', '.join(found)}. "
                    f"{_advice(next(iter(found)), by_split=split is not None)}"
                )
            if splits.setdefault(name, split) != split:
                raise InputError(f"data.sequences: {name} is in both {splits[name]} and {split}.")
    if not splits:
        raise InputError(f"data.sequences lists none of {', '.join(found)}.")
    return splits


def _advice(example: str, *, by_split: bool) -> str:
    lists = (
        f"data.sequences.train=[] data.sequences.validation=[] data.sequences.held_out=[{example}]"
    )
    return (
        f"List yours, as in {lists if by_split else f'data.sequences=[{example}]'}, "
        "or share them all out with data.sequences=null."
    )


def share_out[AnyVideo: Video](
    videos: Sequence[AnyVideo], shares: Shares
) -> dict[str, list[AnyVideo]]:
    """Give each split its share of the frames.

    Videos stay whole if each split can have one; else each split gets a stretch of each video.
    """
    by_split: dict[str, list[AnyVideo]] = {split: [] for split in SPLITS}
    if not videos:
        return by_split
    if not (splits := [split for split in SPLITS if shares.get(split)]):
        raise InputError(f"data.shares leaves no split for video {videos[0].name}.")
    if len(splits) == 1:  # Spares counting frames, which opens every video file.
        return by_split | {splits[0]: list(videos)}
    lengths = [*try_all(lambda at: len(videos[at].numbers), range(len(videos))).values()]
    wanted = _parts([as_dict(shares)[split] for split in splits])
    if len(videos) >= len(splits):
        for video, split_index in zip(videos, _deal(_parts(lengths), wanted), strict=True):
            by_split[splits[split_index]].append(video)
        return by_split
    for video, length in zip(videos, lengths, strict=True):
        edges = np.rint(np.cumsum([0, *wanted]) * length).astype(int).tolist()
        for split, (start, stop) in zip(splits, pairwise(edges), strict=True):
            if start < stop:
                by_split[split].append(video.part(start, stop))
    return by_split


def _parts(amounts: Sequence[float]) -> Parts:
    return np.array(amounts, dtype=float) / sum(amounts)


def _deal(sizes: Parts, wanted: Parts) -> NDArray[np.intp]:
    """The index of each video's split. Every split gets a video."""

    def excess(splits: NDArray[np.intp]) -> NDArray[np.floating]:
        return np.bincount(splits, sizes) - wanted

    # Rounded, so that the last bits of a sum do not break a tie.
    in_order = min(_in_order(sizes, wanted), key=lambda each: round(sum(excess(each) ** 2), 12))
    by_size = _longest_first(sizes, wanted)
    gain = excess(in_order).clip(0).sum() - excess(by_size).clip(0).sum()
    return by_size if round(gain, 12) > _ORDER_TOLERANCE else in_order


def _in_order(sizes: Parts, wanted: Parts) -> list[NDArray[np.intp]]:
    """The ways to cut the row of videos near where the shares end, the latest cuts first."""
    ends, span = np.searchsorted(sizes.cumsum(), wanted.cumsum()[:-1]), len(wanted)
    cuts = product(*(range(end + span, end - span, -1) for end in ends))
    counts = (np.diff([0, *each, len(sizes)]) for each in cuts)
    return [np.repeat(np.arange(len(wanted)), each) for each in counts if each.min() > 0]


def _longest_first(sizes: Parts, wanted: Parts) -> NDArray[np.intp]:
    """Give each video, the longest first, to the split that lacks most."""
    splits, given = np.zeros(len(sizes), np.intp), np.zeros_like(wanted)
    for dealt, video in enumerate(np.argsort(-sizes, kind="stable")):
        is_empty = given == 0
        may_take = is_empty | (len(sizes) - dealt > is_empty.sum())
        splits[video] = np.where(may_take, wanted - given, -np.inf).argmax()
        given[splits[video]] += sizes[video]
    return splits
