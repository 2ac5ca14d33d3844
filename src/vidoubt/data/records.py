"""The records that every reader yields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median_low
from typing import Self

from vidoubt.arrays import Heatmap, Labels, Probs
from vidoubt.errors import InputError


def find_joined(steps: Sequence[int]) -> list[bool]:
    """Whether each step from one frame number to the next joins its two frames.

    Steps near the median do, since timestamps jitter, and longer ones are gaps. A stretch of much
    shorter ones is a video of its own at a higher rate, which nothing else joins.
    """
    if not steps:
        return []
    usual = median_low(steps)
    is_short = [step <= usual / 2 and step < usual for step in steps]
    beside = [False, *is_short, False]
    is_usual = [
        abs(step - usual) < usual / 2 and not any(beside[at : at + 3])
        for at, step in enumerate(steps)
    ]
    joined: list[bool] = []
    for (short, regular), stretch in groupby(zip(is_short, is_usual, strict=True)):
        start, count = len(joined), len(list(stretch))
        if short:
            joined += find_joined(steps[start : start + count])
        else:
            # Where frames also come closer, a lone long step is a gap rather than a lower rate.
            joined += [regular and (count > 1 or not any(is_short))] * count
    return joined


SPLITS = ("train", "validation", "held_out")
"""A network learns from the first, is watched on the second, and never sees the third."""

Dropped = Mapping[str, Sequence[Sequence[int]]]
"""The numbers of the frames to leave out, by role and then video."""


@dataclass(frozen=True)
class Video[Frame]:
    """Frames in time order, read one at a time by the number in their file's name."""

    name: str
    numbers: Sequence[int]
    read: Callable[[int], Frame]
    is_stills: bool = False
    """The frames are separate pictures, which training turns into clips."""
    cut_from: str | None = None
    """The longer video that this is a clip of. Clips of one are a single unit of the statistics."""

    def __post_init__(self) -> None:
        # Such bytes reach Python as surrogates, which no table or page can store.
        if self.name.encode(errors="replace").decode() != self.name:
            raise InputError(f"The name of video {self.name!a} is not UTF-8. Rename it.")

    def runs(self) -> list[Sequence[int]]:
        """The frame numbers, cut into stretches at one frame rate. Each still stands alone."""
        steps = [later - earlier for earlier, later in pairwise(self.numbers)]
        joined = [False] * len(steps) if self.is_stills else find_joined(steps)
        cuts = [index for index, is_joined in enumerate(joined, start=1) if not is_joined]
        return [self.numbers[start:stop] for start, stop in pairwise([0, *cuts, None])]

    def part(self, start: int, stop: int | None) -> Self:
        return replace(self, numbers=self.numbers[start:stop])


def without[AnyVideo: Video](
    videos: Sequence[AnyVideo], dropped: Sequence[Sequence[int]] | None
) -> list[AnyVideo]:
    """The videos, less the frame numbers that are `dropped` from each. None is left empty."""
    if not dropped:
        return list(videos)
    kept = (
        replace(video, numbers=sorted({*video.numbers} - {*numbers}))
        for video, numbers in zip(videos, dropped, strict=True)
    )
    return [video for video in kept if video.numbers]


@dataclass(frozen=True)
class Prediction:
    """A network's output for one frame."""

    probs: Probs
    target: Labels
    source: str
    """Where it comes from, for messages."""
    heatmaps: Mapping[str, Heatmap] = field(default_factory=dict)
    """Each becomes five features. Every frame must have the same names."""
    last_seen: Labels | None = None
    """The latest frame that a forecaster was given: the forecast to beat."""


@dataclass(frozen=True, kw_only=True)
class LabelSet:
    """Label videos, from which a forecaster is trained."""

    classes: Sequence[str]
    videos: Mapping[str, Sequence[Video[Labels]]]
    """By role."""
    files: Sequence[Path] = ()
    things: Sequence[int] = ()
    """Classes that move on their own when a still is turned into a clip."""
    merge_to: int | None = None
    """The number of classes to reach by merging the rarest."""


@dataclass(frozen=True, kw_only=True)
class SoftmaxSet:
    """Another network's output, which takes the forecaster's place."""

    classes: Sequence[str]
    videos: Sequence[Video[Prediction]]
    files: Sequence[Path]
