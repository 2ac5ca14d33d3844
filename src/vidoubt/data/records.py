"""What a reader returns for segment quality: videos of labels, or of a network's softmax.

A dataset checks its layout when it is built, and each frame as it is read, so that a mistake in a
reader is reported with the video's name.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median_low
from typing import Any, Self

import numpy as np

from vidoubt.arrays import MAX_CLASSES, UNLABELLED, Heatmap, Labels, Probs, to_numpy
from vidoubt.bounds import MAX_SIDE
from vidoubt.errors import InputError

SPLITS = ("train", "validation", "held_out")
"""A network is trained on the first, validated on the second, and never sees the third."""

Dropped = Mapping[str, Sequence[Sequence[int]]]
"""The numbers of the frames to leave out, by split and then video."""


@dataclass(frozen=True)
class Video[Frame]:
    """Frames in time order, which are read one at a time.

    Args:
        name: Unique within its split. Tables and messages show it.
        numbers: The frames' numbers, rising. A longer step than usual is a gap, which no clip,
            track or history crosses.
        read: Returns the frame with a given number. Several threads may call it at once.
        is_stills: The frames are unrelated images. Training turns those of a `LabelSet` into
            clips at half their size, so give them twice as many rows and columns.
        cut_from: The longer video that this is a clip of. Its clips count as one in statistics.

    >>> video = Video("drive", [0, 1, 2, 10, 11, 12], lambda number: np.full((4, 6), number))
    >>> video.runs()
    [[0, 1, 2], [10, 11, 12]]
    """

    name: str
    numbers: Sequence[int]
    read: Callable[[int], Frame]
    is_stills: bool = False
    cut_from: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"The name of video {self.name!r} must be text.")
        # Such bytes reach Python as surrogates, which no table or page can store.
        if self.name.encode(errors="replace").decode() != self.name:
            raise InputError(f"The name of video {self.name!a} is not UTF-8. Rename it.")
        if not callable(self.read):
            raise InputError(
                f"Video {self.name}: read must be a function from a frame's number to the frame. "
                "For an array or a list, pass frames.__getitem__."
            )

    def runs(self) -> list[Sequence[int]]:
        """The frame numbers, cut at gaps and changes of rate. Each still stands alone."""
        steps = [later - earlier for earlier, later in pairwise(self.numbers)]
        joined = [False] * len(steps) if self.is_stills else _find_joined(steps)
        cuts = [index for index, is_joined in enumerate(joined, start=1) if not is_joined]
        return [self.numbers[start:stop] for start, stop in pairwise([0, *cuts, None])]

    def part(self, start: int, stop: int | None) -> Self:
        """The same video with only `numbers[start:stop]`."""
        return replace(self, numbers=self.numbers[start:stop])


@dataclass(frozen=True, kw_only=True)
class LabelSet:
    """Label videos, on which a forecaster is trained and scored.

    A frame is an integer array of shape (rows, columns) that holds indices into `classes`, and 255
    where a pixel is unlabelled. All frames have one size.

    Args:
        classes: The names of 2 to 255 classes.
        videos: A list for each of "train", "validation" and "held_out".
        files: All that the reader reads. The cache goes by these, or else by every frame.
        things: The classes that move on their own when a still is turned into a clip.
        merge_to: The number of classes to reach by merging the rarest.

    >>> frames = np.random.default_rng(0).integers(2, size=(30, 24, 32))
    >>> video = Video("drive", range(30), frames.__getitem__)
    >>> videos = {"train": [video.part(0, 20)], "validation": [], "held_out": [video.part(20, 30)]}
    >>> dataset = LabelSet(classes=["road", "car"], videos=videos)
    >>> labels = dataset.videos["held_out"][0].read(20)
    >>> labels.shape, labels.dtype.name
    ((24, 32), 'uint8')
    """

    classes: Sequence[str]
    videos: Mapping[str, Sequence[Video[Labels]]]
    files: Sequence[Path] = ()
    things: Sequence[int] = ()
    merge_to: int | None = None

    def __post_init__(self) -> None:
        check_class_names(self, least=2)
        if not set(self.things) <= set(range(count := len(self.classes))):
            raise InputError(f"LabelSet.things must be among the {count} classes: {self.things}.")
        check = partial(_checked_labels, classes=count)
        videos = {
            split: checked_videos(each, Video, check, f"LabelSet.videos[{split!r}]")
            for split, each in by_split(self).items()
        }
        object.__setattr__(self, "videos", videos)


@dataclass(frozen=True)
class Prediction:
    """A segmentation network's output for one frame, with its target.

    Args:
        probs: The softmax, as floats of shape (classes, rows, columns).
        target: Class indices of shape (rows, columns), with 255 where a pixel is unlabelled.
        source: Where it comes from, for messages. By default, its video and frame.
        heatmaps: More maps of shape (rows, columns), each of which becomes five features. Every
            frame must have the same names.
        last_seen: For a forecast, the latest input frame, which is the baseline to beat.
    """

    probs: Probs
    target: Labels
    source: str = ""
    heatmaps: Mapping[str, Heatmap] = field(default_factory=dict)
    last_seen: Labels | None = None


@dataclass(frozen=True, kw_only=True)
class SoftmaxSet:
    """Another network's output, which takes the forecaster's place. A frame is a `Prediction`.

    Args:
        classes: The names of 2 to 255 classes.
        videos: One list, as all are held out from that network's training.
        files: All that the reader reads. The cache goes by these, or else by every frame.

    >>> probs, targets = np.full((5, 2, 24, 32), 0.5), np.ones((5, 24, 32), int)
    >>> video = Video("drive", range(5), lambda number: Prediction(probs[number], targets[number]))
    >>> dataset = SoftmaxSet(classes=["road", "car"], videos=[video])
    >>> dataset.videos[0].read(3).source
    'Video drive, frame 3'
    """

    classes: Sequence[str]
    videos: Sequence[Video[Prediction]]
    files: Sequence[Path] = ()

    def __post_init__(self) -> None:
        check_class_names(self, least=2)
        check = partial(_checked_prediction, classes=len(self.classes))
        videos = checked_videos(self.videos, Video, check, "SoftmaxSet.videos")
        object.__setattr__(self, "videos", videos)


class LazyNumbers(Sequence[int]):
    """Frame numbers that are found on first use, as finding them may open a video file.

    Slices are lazy too, because every job cuts every video to `limit.frames`.
    """

    def __init__(self, find: Callable[[], Sequence[int]]) -> None:
        self._find = find

    @cached_property
    def _numbers(self) -> Sequence[int]:
        return self._find()

    def __len__(self) -> int:
        return len(self._numbers)

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return LazyNumbers(lambda: self._numbers[at])
        return self._numbers[at]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._numbers,)


def without[AnyVideo: Video](
    videos: Sequence[AnyVideo], dropped: Sequence[Sequence[int]] | None
) -> list[AnyVideo]:
    """Remove the `dropped` frame numbers from each video, and then the videos that are empty."""
    if not dropped:
        return list(videos)
    kept = (
        replace(video, numbers=sorted({*video.numbers} - {*numbers}))
        for video, numbers in zip(videos, dropped, strict=True)
    )
    return [video for video in kept if video.numbers]


def _find_joined(steps: Sequence[int]) -> list[bool]:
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
            joined += _find_joined(steps[start : start + count])
        else:
            # Where frames also come closer, a lone long step is a gap rather than a lower rate.
            joined += [regular and (count > 1 or not any(is_short))] * count
    return joined


def check_class_names(dataset: Any, *, least: int) -> None:
    names = dataset.classes
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    if not (is_list and least <= len(names) <= MAX_CLASSES):
        raise InputError(
            f"{type(dataset).__name__}.classes must be a list of {least} to {MAX_CLASSES} names, "
            f"not {names!r:.100}."
        )


def by_split(dataset: Any) -> dict[str, Any]:
    """The dataset's videos in the order of `SPLITS`, which must be exactly its keys."""
    videos = dataset.videos
    if not isinstance(videos, Mapping):
        fault = f"is a {type(videos).__name__}"
    elif unknown := [key for key in videos if key not in SPLITS]:
        fault = f"has the split {unknown[0]!r}"
    elif missing := [split for split in SPLITS if split not in videos]:
        fault = f"has no split {missing[0]!r}"
    else:
        return {split: videos[split] for split in SPLITS}
    raise InputError(
        f"{type(dataset).__name__}.videos {fault}. Give a dict with a list of videos for each of "
        f"{', '.join(SPLITS)}. A list may be empty."
    )


FrameCheck = Callable[[Any, str], tuple[Any, tuple[int, ...] | None]]
"""From a frame and its name for messages, to its standard form and the size that must not vary."""


def checked_videos[AnyVideo: Video](
    videos: Sequence[AnyVideo], kind: type, check: FrameCheck, key: str
) -> list[AnyVideo]:
    """The videos, with `check` applied to each frame that is read. Reads none itself."""
    if not isinstance(videos, Sequence) or not all(isinstance(each, kind) for each in videos):
        raise InputError(f"{key} must be a list of {kind.__name__}, not {videos!r:.100}.")
    if twice := [name for name, uses in Counter(each.name for each in videos).items() if uses > 1]:
        raise InputError(f"{key} has two videos named {twice[0]}. Give each its own name.")
    return [
        replace(video, numbers=_checked_numbers(video), read=_CheckedRead(video, check))
        for video in videos
    ]


def _checked_numbers(video: Video[Any]) -> Sequence[int]:
    if isinstance(video.numbers, LazyNumbers):
        return video.numbers
    numbers = np.asarray(video.numbers)
    is_list = numbers.ndim == 1 and numbers.size and numbers.dtype.kind in "iu"
    if not is_list or (numbers[1:] <= numbers[:-1]).any():
        raise InputError(
            f"Video {video.name}: numbers must be one or more rising whole numbers, such as "
            f"range(len(frames)), not {video.numbers!r:.100}."
        )
    return video.numbers if isinstance(video.numbers, range) else numbers.tolist()


class _CheckedRead:
    def __init__(self, video: Video[Any], check: FrameCheck) -> None:
        # `replace` builds a dataset anew from videos that are checked already.
        self._read: Callable[[int], Any] = (
            video.read._read if isinstance(video.read, _CheckedRead) else video.read
        )
        self._name, self._check = video.name, check
        self._first: tuple[tuple[int, ...], str] | None = None

    def __call__(self, number: int) -> Any:
        source = f"Video {self._name}, frame {number}"
        frame, size = self._check(self._read(number), source)
        if size is not None:
            self._first = self._first or (size, f"its frame {number}")
            check_side(size, source)
            check_size(size, source, *self._first)
        return frame


def _checked_labels(frame: Any, source: str, *, classes: int) -> tuple[Labels, tuple[int, ...]]:
    labels = to_numpy(frame)
    if labels.ndim != 2 or not labels.size or labels.dtype.kind not in "biu":
        raise InputError(
            f"{source}: labels must be integers of shape (rows, columns), not {describe(frame)}."
        )
    if (is_unknown := (labels < 0) | ((labels >= classes) & (labels != UNLABELLED))).any():
        raise InputError(
            f"{source}: label {labels[is_unknown][0]} is out of range for {classes} classes. "
            f"Classes count from 0, and {UNLABELLED} marks unlabelled pixels."
        )
    return np.ascontiguousarray(labels, np.uint8), labels.shape


def _checked_prediction(frame: Any, source: str, *, classes: int) -> tuple[Prediction, None]:
    """The values of `probs` and `heatmaps` are left to `measure`, which passes over them anyway."""
    if not isinstance(frame, Prediction):
        raise InputError(f"{source} must be a Prediction, not {describe(frame)}.")
    probs = to_numpy(frame.probs)
    target, size = _checked_labels(frame.target, source, classes=classes)
    if probs.shape != (classes, *size):
        raise InputError(
            f"{source}: probs must have shape {(classes, *size)}, which is the classes and then "
            f"the target's size, not {probs.shape}."
        )
    return replace(frame, probs=probs, target=target, source=frame.source or source), None


def describe(value: Any) -> str:
    """An array's type and shape, for a message."""
    if hasattr(value, "dtype"):
        return f"{value.dtype} of shape {tuple(value.shape)}"
    return f"a {type(value).__name__}"


def check_side(size: Sequence[int], source: object, advice: str = "") -> None:
    if max(size) > MAX_SIDE:
        raise InputError(
            f"{source}: frames of {size[0]}x{size[1]} are above the limit of {MAX_SIDE} pixels a "
            f"side. {advice}".strip()
        )


def check_size(
    size: tuple[int, ...], source: object, expected: tuple[int, ...], expected_from: object
) -> None:
    if size != expected:
        found, wanted = ("x".join(map(str, each)) for each in (size, expected))
        raise InputError(f"Sizes differ: {source} is {found}, but {expected_from} is {wanted}.")
