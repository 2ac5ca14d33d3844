"""Refuse labels that are well formed but implausible.

These have one class only, are stills given as a video, or have ids that do not match a softmax.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from vidoubt.arrays import UNLABELLED, Labels
from vidoubt.data.classes import IdTable
from vidoubt.data.records import Video
from vidoubt.errors import InputError

_FEW_STEPS, _MANY_STEPS = 8, 32
_UNRELATED = 0.8
"""The change to the next frame over that to a far one. Video stays under 0.6, even at 1 Hz."""

# Correlations between where an id lies and where a class is predicted.
_FAINT, _CLEAR, _STRIKING = 0.25, 0.5, 0.75
# Shares of all pixels.
_TOO_RARE, _LARGE, _MOST = 0.002, 0.05, 0.85
_MOST_NAMED = 3


class Tally(NamedTuple):
    """The labels that occur in a video, `UNLABELLED` among them."""

    split: str
    video: str
    labels: set[int]


def labels_in(frame: Labels) -> set[int]:
    return set(np.flatnonzero(np.bincount(frame.ravel())).tolist())


def check_classes(tallies: Sequence[Tally], names: Sequence[str]) -> None:
    """Refuse labels with one class left, as masks of 0 and 255 have once 255 is ignored."""
    groups = [list(tallies)]
    groups += [[each for each in tallies if each.split == split] for split in ("train", "held_out")]
    if len(names) == 2:  # Masks of 0 and 255 among masks of 0 and 1.
        groups.append([each for each in tallies if {UNLABELLED} < each.labels])
    for group in filter(None, groups):
        seen = set().union(*(each.labels for each in group))
        classes = seen - {UNLABELLED}
        if len(classes) > 1 or not (UNLABELLED in seen or group is groups[0]):
            continue
        others = f" and {len(group) - 1} more" if len(group) > 1 else ""
        held = f"only {names[min(classes)]!r}" if classes else "no class"
        fault = f"The labels of video {group[0].video}{others} hold {held}"
        if UNLABELLED not in seen:
            raise InputError(f"{fault}, so nothing can be wrong. Check them and data.mapping.")
        raise InputError(
            f"{fault} once the ids in data.ignore are left out. If they are masks of 0 and 255, "
            "set 'data.mapping={0:0,1:1,255:1}'; else check data.ignore."
        )


def check_is_video(video: Video[Labels]) -> None:
    """Refuse numbered stills, whose neighbours are no more alike than any two of them."""
    steps = [step for run in video.runs() for step in pairwise(run)]

    def check(count: int) -> None:
        try:
            pairs = [[video.read(number) for number in step] for step in spread_out(steps, count)]
        except InputError:
            return  # A faulty file is reported when its turn comes.
        before, after = np.stack(pairs, axis=1)
        far = [np.mean(before != np.roll(after, count * part // 4, axis=0)) for part in (1, 2, 3)]
        if np.mean(before != after) > _UNRELATED * np.mean(far):
            raise InputError(
                f"The frames of {video.name} look unrelated: the next is no more alike than a far "
                "one. If they are stills, set data.stills=true, or list their folders there. If "
                "they are a video, set data.stills=false."
            )

    if len(steps) >= _MANY_STEPS:
        look_twice(check, _FEW_STEPS, _MANY_STEPS)


class _Id(NamedTuple):
    """A label id, and the predicted class that it coincides with best."""

    number: int
    given: int | None
    """The class that the settings give it."""
    found: int
    correlation: float
    share: float
    recall: float
    """The part of its pixels that is predicted as the `given` class."""


def check_numbering(pixels: Mapping[tuple[int, int], int], table: IdTable) -> None:
    """Refuse shifted or swapped ids. `pixels` counts pairs of a label id and a predicted class."""
    ids = _compare(pixels, table) if pixels else []
    matched = [each for each in ids if each.given != UNLABELLED and each.correlation >= _FAINT]
    moved = [each for each in matched if each.found != each.given]
    if not moved:
        return
    ((offset, count),) = Counter(each.number - each.found for each in moved).most_common(1)
    shifted = [each for each in moved if (each.number - each.found - offset) % table.classes == 0]
    if len(moved) == len(matched) and count >= 2 and _cover(shifted, ids) > 1 / 2:
        cause = f"are shifted by {offset:+} against the softmax's classes"
        mapping = _shifted(ids, offset, table.classes)
    elif not _is_untrained(matched, ids) and (moved := [e for e in moved if _displaces(e, ids)]):
        cause = "are in another order than the softmax's classes"
        is_closed = {each.given for each in moved} == {each.found for each in moved}
        mapping = table.mapping | {each.number: each.found for each in moved} if is_closed else {}
    else:
        return
    moved.sort(key=lambda each: -each.correlation)
    examples = ", ".join(f"id {each.number} on class {each.found}" for each in moved[:_MOST_NAMED])
    guess = ",".join(f"{number}:{to}" for number, to in sorted(mapping.items())) or "ID:CLASS,..."
    raise InputError(
        f"The label ids {cause}: the pixels put {examples}. Give each id its class, as in "
        f"'data.mapping={{{guess}}}'. If the network really errs so, set data.check_ids=false."
    )


def _compare(pixels: Mapping[tuple[int, int], int], table: IdTable) -> list[_Id]:
    numbers, classes = sorted({number for number, _ in pixels}), range(table.classes)
    counts = np.array([[pixels.get((number, to), 0) for to in classes] for number in numbers])
    joint = counts / counts.sum()
    labelled, predicted = joint.sum(1, keepdims=True), joint.sum(0)
    variances = labelled * (1 - labelled) * predicted * (1 - predicted)
    correlations = (joint - labelled * predicted) / np.sqrt(variances.clip(1e-12))
    ids = []
    for number, shares, row in zip(numbers, joint, correlations, strict=True):
        given, found, recall = table.mapping.get(number), int(row.argmax()), 0.0
        if given is not None and given != UNLABELLED:
            recall = shares[given] / shares.sum()
            # An id stays with its own class for as long as it has a fair claim to it.
            found = given if row[given] >= row[found] / 3 else found
        ids.append(_Id(number, given, found, row[found], shares.sum(), recall))
    return [each for each in ids if each.share >= _TOO_RARE]


def _cover(matched: Collection[_Id], ids: Collection[_Id]) -> float:
    """The part of all labelled pixels that the `matched` ids hold, counting one id to a class."""
    largest = {each.found: each.share for each in sorted(matched, key=lambda each: each.share)}
    return sum(largest.values()) / sum(each.share for each in ids if each.given != UNLABELLED)


def _is_untrained(matched: Collection[_Id], ids: Collection[_Id]) -> bool:
    """Whether ids match some class but rarely their own, as with a network of random weights."""
    return sum(each.found == each.given for each in matched) < 2 and _cover(matched, ids) < _MOST


def _displaces(moved: _Id, ids: Collection[_Id]) -> bool:
    """Whether the class that an id lies on has ids of its own, which all lie elsewhere."""
    owners = [each for each in ids if each.given == moved.found]
    if not owners or any(each.recall > 1 / 3 for each in owners):
        return False
    # The network may not know the other class of a swap, so one id can be evidence enough.
    if moved.correlation >= _STRIKING and moved.share >= _LARGE:
        return True
    return all(
        each.found != each.given
        and min(moved.correlation, each.correlation)
        >= (_FAINT if each.found == moved.given else _CLEAR)
        for each in owners
    )


def _shifted(ids: Sequence[_Id], offset: int, classes: int) -> dict[int, int]:
    """The mapping that undoes a shift, which may have wrapped around: 0 minus 1 is 255."""
    seen = {each.number for each in ids}
    mapping = {to + offset: to for to in range(classes) if to + offset >= min({0, *seen})}
    return mapping | {
        each.number: each.found
        for each in ids
        if each.number not in mapping
        and each.found + offset not in seen
        and each.correlation >= _CLEAR
    }


def look_twice(check: Callable[[int], None], few: int, many: int) -> None:
    """Run a check on a sample: a few frames can clear the data, but it takes many to refuse it."""
    try:
        check(few)
    except InputError:
        check(many)


def spread_out[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` items, each from the middle of an equal stretch."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


class DeferredCheck:
    """Runs a check once, when a frame is first read. A cached job reads none, so it skips it."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check, self._lock = check, Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return DeferredCheck, (self._check,)  # A lock cannot be pickled.

    def guard[Frame](self, video: Video[Frame]) -> Video[Frame]:
        """The video, made to raise the check's error on every read."""
        return replace(video, read=partial(self._read, video))

    def _read(self, video: Video[Any], number: int) -> Any:
        with self._lock:
            if self._fault:
                raise InputError(self._fault)
        return video.read(number)

    @cached_property
    def _fault(self) -> str | None:
        try:
            self._check()
        except InputError as error:
            return str(error)
        return None
