"""Refuse labels that are well formed, but cannot be what their owner means."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np

from vidoubt.arrays import UNLABELLED, Labels
from vidoubt.data.records import Video
from vidoubt.errors import InputError

_FEW_STEPS, _MANY_STEPS = 8, 32
_UNRELATED = 0.8
"""Change to the next frame over change to a far one: up to 0.6 in video, even at 1 Hz."""


class Tally(NamedTuple):
    """The labels that occur in a video, `UNLABELLED` among them."""

    role: str
    video: str
    labels: set[int]


def labels_in(frame: Labels) -> set[int]:
    return set(np.flatnonzero(np.bincount(frame.ravel())).tolist())


def check_classes(tallies: Sequence[Tally], names: Sequence[str]) -> None:
    """Refuse labels with one class left, as masks of 0 and 255 have once 255 is ignored."""
    groups = [list(tallies)]
    groups += [[each for each in tallies if each.role == role] for role in ("train", "held_out")]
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
    """A check that runs once, when a frame is first read, which no cached job does."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check, self._lock = check, Lock()

    def guard[Frame](self, video: Video[Frame]) -> Video[Frame]:
        def read(number: int) -> Frame:
            with self._lock:
                if self._fault:
                    raise InputError(self._fault)
            return video.read(number)

        return replace(video, read=read)

    @cached_property
    def _fault(self) -> str | None:
        try:
            self._check()
        except InputError as error:
            return str(error)
        return None
