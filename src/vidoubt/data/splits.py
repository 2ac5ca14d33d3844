"""Pick a data set's sequences by the lists in `data.sequences`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from vidoubt.data.records import SPLITS, Video
from vidoubt.data.schema import Sequences, Shares, as_dict
from vidoubt.errors import InputError, try_all

_WORTH_OF_ORDER = 0.05
"""The part of all frames that may be misplaced so that neighbours by name stay together."""

Parts = NDArray[np.float64]
"""Parts of all frames, which sum to 1."""


def share_out[AnyVideo: Video](
    videos: Sequence[AnyVideo], shares: Shares
) -> dict[str, list[AnyVideo]]:
    """Give each role its share of the frames.

    Videos stay whole if each role can have one; else each role gets a stretch of each video.
    """
    by_role: dict[str, list[AnyVideo]] = {role: [] for role in SPLITS}
    if not videos:
        return by_role
    if not (roles := [role for role in SPLITS if shares.get(role)]):
        raise InputError(f"data.shares leaves no role for video {videos[0].name}.")
    if len(roles) == 1:  # Spares counting frames, which opens every video file.
        return by_role | {roles[0]: list(videos)}
    lengths = [*try_all(lambda at: len(videos[at].numbers), range(len(videos))).values()]
    wanted = _parts([as_dict(shares)[role] for role in roles])
    if len(videos) >= len(roles):
        for video, role_index in zip(videos, _deal(_parts(lengths), wanted), strict=True):
            by_role[roles[role_index]].append(video)
        return by_role
    for video, length in zip(videos, lengths, strict=True):
        edges = np.rint(np.cumsum([0, *wanted]) * length).astype(int).tolist()
        for role, (start, stop) in zip(roles, pairwise(edges), strict=True):
            if start < stop:
                by_role[role].append(video.part(start, stop))
    return by_role


def _parts(amounts: Sequence[float]) -> Parts:
    return np.array(amounts, dtype=float) / sum(amounts)


def _deal(sizes: Parts, wanted: Parts) -> NDArray[np.intp]:
    """The index of each video's role. Every role gets a video."""

    def excess(roles: NDArray[np.intp]) -> NDArray[np.floating]:
        return np.bincount(roles, sizes) - wanted

    # Rounded, so that the last bits of a sum do not break a tie.
    in_order = min(_in_order(sizes, wanted), key=lambda each: round(sum(excess(each) ** 2), 12))
    by_size = _longest_first(sizes, wanted)
    gain = excess(in_order).clip(0).sum() - excess(by_size).clip(0).sum()
    return by_size if round(gain, 12) > _WORTH_OF_ORDER else in_order


def _in_order(sizes: Parts, wanted: Parts) -> list[NDArray[np.intp]]:
    """The ways to cut the row of videos near where the shares end, the latest cuts first."""
    ends, reach = np.searchsorted(sizes.cumsum(), wanted.cumsum()[:-1]), len(wanted)
    cuts = product(*(range(end + reach, end - reach, -1) for end in ends))
    counts = (np.diff([0, *each, len(sizes)]) for each in cuts)
    return [np.repeat(np.arange(len(wanted)), each) for each in counts if each.min() > 0]


def _longest_first(sizes: Parts, wanted: Parts) -> NDArray[np.intp]:
    """Give each video, the longest first, to the role that lacks most."""
    roles, given = np.zeros(len(sizes), np.intp), np.zeros_like(wanted)
    for dealt, video in enumerate(np.argsort(-sizes, kind="stable")):
        is_empty = given == 0
        may_take = is_empty | (len(sizes) - dealt > is_empty.sum())
        roles[video] = np.where(may_take, wanted - given, -np.inf).argmax()
        given[roles[video]] += sizes[video]
    return roles


def pick_sequences(
    listed: Sequences, found: Collection[str], name_of: Callable[[object], str] = str
) -> dict[str, str | None]:
    """The role of each sequence in use; None leaves it to `data.shares`."""
    if listed is None:
        return dict.fromkeys(found)
    by_role: Mapping = listed if isinstance(listed, Mapping) else {None: listed}
    roles: dict[str, str | None] = {}
    for role, names in by_role.items():
        key = f"data.sequences.{role}" if role else "data.sequences"
        if role not in (*SPLITS, None):
            raise InputError(f"{key}: the roles are {', '.join(SPLITS)}.")
        for name in map(name_of, [names] if isinstance(names, int | str) else names or []):
            if name not in found:
                raise InputError(
                    f"{key} lists {name}, but data.root holds only {', '.join(found)}. "
                    f"{_advice(next(iter(found)), by_role=role is not None)}"
                )
            if roles.setdefault(name, role) != role:
                raise InputError(f"data.sequences: {name} is in both {roles[name]} and {role}.")
    if not roles:
        raise InputError(f"data.sequences lists none of {', '.join(found)}.")
    return roles


def _advice(example: str, *, by_role: bool) -> str:
    lists = (
        f"data.sequences.train=[] data.sequences.validation=[] data.sequences.held_out=[{example}]"
    )
    return (
        f"List yours, as in {lists if by_role else f'data.sequences=[{example}]'}, "
        "or share them all out with data.sequences=null."
    )
