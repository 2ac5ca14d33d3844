"""Read every frame and label of a dataset, and tell what it holds and what is wrong with it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

import numpy as np

from vidoubt.arrays import UNLABELLED, Labels, Size
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.leaks import Content
from vidoubt.data.neighbours import Sketch, sketch
from vidoubt.data.plausibility import Tally, check_classes
from vidoubt.data.records import LabelSet, Prediction, SoftmaxSet, Video, check_size
from vidoubt.data.stills import OVERSAMPLING
from vidoubt.errors import InputError, Problems
from vidoubt.progress import progress
from vidoubt.segments.dispersion import (
    SUM_TOLERANCE,
    check_heatmaps,
    check_probs,
    explain_bad_heatmap,
    explain_bad_probs,
)
from vidoubt.studies.heatmaps import HeatmapNames

Dataset = LabelSet | SoftmaxSet | CameraSet


@dataclass
class Findings:
    """What one video holds, and what is wrong with it."""

    name: str
    split: str
    is_stills: bool
    frames: int = 0
    gaps: int = 0
    size: Size | None = None
    fps: float | None = None
    is_labelled: bool = True
    counts: Counter[int] = field(default_factory=Counter)
    """Pixels or boxes, by class. Unlabelled pixels and ignored boxes are under `UNLABELLED`."""
    problems: dict[str, None] = field(default_factory=dict)
    """An ordered set of messages."""
    sketches: list[Sketch] = field(default_factory=list)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.problems[str(error)] = None


def survey(data: Dataset, *, by_content: bool) -> list[Findings]:
    """Read every video. `by_content` also looks for frames that leak between splits."""
    by_split = {"held_out": data.videos} if isinstance(data, SoftmaxSet) else data.videos
    videos = [(split, video) for split, each in by_split.items() for video in each]
    heatmaps = HeatmapNames()
    found = [_survey_video(*each, heatmaps) for each in progress(videos, "Checking", len(videos))]
    if isinstance(data, LabelSet):
        _check_labels(found, data.classes)
    is_generated = isinstance(data, CameraSet) and data.is_generated
    if found and by_content and not (is_generated or any(each.problems for each in found)):
        _check_leaks(by_split, found)
    return found


def _check_leaks(videos: Mapping[str, Sequence[Video[Any]]], found: Sequence[Findings]) -> None:
    try:
        content = Content(videos, (each for video in found for each in video.sketches))
        content.bordering_frames()
        content.places()  # For its warnings.
    except Problems as error:
        # Spread out, as only the first few problems of each video are shown.
        for video, message in zip(cycle(found), error.messages):
            video.problems[message] = None


def _survey_video(split: str, video: Video[Any], heatmaps: HeatmapNames) -> Findings:
    found = Findings(video.name, split, video.is_stills)
    if isinstance(video, CameraVideo):
        with found.noting_problems():
            _count_boxes(video, found)
    with found.noting_problems():
        found.frames = len(video.numbers)
        found.gaps = 0 if video.is_stills else len(video.runs()) - 1
        _read_frames(video, found, heatmaps)
    return found


def _count_boxes(video: CameraVideo, found: Findings) -> None:
    found.fps, found.is_labelled = video.fps, bool(video.read_targets)
    if video.targets is not None:
        boxes = video.targets[video.targets["frame"].isin(video.numbers)]
        found.counts.update(boxes["label"].mask(boxes["ignored"], UNLABELLED))


def _read_frames(video: Video[Any], found: Findings, heatmaps: HeatmapNames) -> None:
    latest = None
    for number in video.numbers:
        try:
            _take(video.read(number), found, heatmaps)
        except (InputError, OSError) as error:
            if str(error) == latest:  # A video file cannot be decoded past its fault.
                return
            found.problems[latest := str(error)] = None


def _take(frame: Any, found: Findings, heatmaps: HeatmapNames) -> None:
    if isinstance(frame, Prediction):
        _check_softmax(frame, (not found.is_stills and found.size) or frame.target.shape)
        heatmaps.check(frame)
        _count_pixels(frame.target, found)
    elif isinstance(frame, np.ndarray):
        step = OVERSAMPLING if found.is_stills else 1
        _count_pixels(frame[::step, ::step], found)
    else:
        found.size = next(iter(frame.values())).shape[:2]
    found.sketches.append(sketch(frame))


def _count_pixels(labels: Labels, found: Findings) -> None:
    found.size = labels.shape
    pixels = np.bincount(labels.ravel())
    found.counts.update({int(label): int(pixels[label]) for label in np.flatnonzero(pixels)})


def _check_softmax(frame: Prediction, size: tuple[int, ...]) -> None:
    check_size(frame.target.shape, frame.source, size, "its video's first frame")
    probs = frame.probs
    try:
        check_probs(probs)
        if not (probs.min() >= 0 and np.abs(probs.sum(0, np.float32) - 1).max() <= SUM_TOLERANCE):
            raise explain_bad_probs(probs)
        heatmaps = {name: np.asarray(each) for name, each in frame.heatmaps.items()}
        check_heatmaps(heatmaps, probs, extended=True)
        for name, heatmap in heatmaps.items():
            if not np.isfinite(heatmap).all():
                raise explain_bad_heatmap(name, heatmap)
    except InputError as error:
        raise InputError(f"{frame.source}: {error}") from error


def _check_labels(videos: Sequence[Findings], classes: Sequence[str]) -> None:
    """Note what the making of a label archive would refuse."""
    for is_stills in (False, True):
        _compare_sizes([each for each in videos if each.is_stills == is_stills])
    if videos and not any(each.problems for each in videos):
        with videos[0].noting_problems():
            check_classes(
                [Tally(each.split, each.name, set(each.counts)) for each in videos], classes
            )


def _compare_sizes(videos: Sequence[Findings]) -> None:
    """Note label videos whose size differs from the first's: a forecaster takes one size."""
    sized = [(video, video.size) for video in videos if video.size]
    for video, size in sized:
        first, usual = sized[0]
        with video.noting_problems():
            check_size(size, f"video {video.name}", usual, f"without data.size, {first.name}")
