"""ACT's samples: whole windows of frames, and random crops like those that the sensor will send."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import XYXY, RGBImage, Size
from vidoubt.boxes.geometry import TubeletBoxes, areas
from vidoubt.data.crops import Sample, spread
from vidoubt.data.footage.flow import IMAGES, STILL, FlowStack, scaled_flow
from vidoubt.data.footage.records import IGNORED, CameraVideo
from vidoubt.data.transforms import View, read_regions, subsample

_HELD_FRAMES = 3


class _Tracks(NamedTuple):
    boxes: TubeletBoxes
    """Through the whole video; NaN where a track is absent."""
    labels: NDArray[np.int64]


class Windows:
    """Every stretch of `frames` frames without a gap, as `stream` sees it, with its tubelets.

    A video shorter than that repeats its first frame, as it does in the loop.
    """

    def __init__(self, videos: Sequence[CameraVideo], *, frames: int, stream: str) -> None:
        self.videos, self.frames, self.stream = videos, frames, stream
        self.runs = [(video, numbers) for video in videos for numbers in video.runs()]
        self._tracks = [_tracks(video, numbers) for video, numbers in self.runs]
        self._most = max([1, *(len(tracks.labels) for tracks in self._tracks)])

    def ends(self, run: int) -> range:
        length = len(self.runs[run][1])
        return range(min(self.frames, length) - 1, length)

    def places(self, end: int, before: int = 0) -> NDArray[np.intp]:
        return np.arange(end + 1 - self.frames - before, end + 1).clip(0)

    def history(self, run: int, end: int, more: int = 0) -> tuple[CameraVideo, list[int]]:
        """The window's frame numbers, after the earlier ones that its flow needs."""
        video, numbers = self.runs[run]
        before = more + (IMAGES["flow"] if self.stream == "flow" else 0)
        return video, [numbers[at] for at in self.places(end, before)]

    def tubelets(self, run: int, end: int) -> tuple[TubeletBoxes, NDArray[np.int64]]:
        """The window's target tubelets. An action that starts or ends within it is ignored."""
        boxes, labels = self._tracks[run]
        boxes = boxes[:, self.places(end)]
        is_absent = np.isnan(boxes[..., 0])
        boxes, labels = boxes[~is_absent.all(axis=1)], labels[~is_absent.all(axis=1)]
        labels = np.where(np.isnan(boxes).any(axis=(1, 2)), IGNORED, labels)
        return np.where(np.isnan(boxes), np.nanmean(boxes, axis=1, keepdims=True), boxes), labels

    def inputs(self, images: list[RGBImage], flows: Iterable[RGBImage | None]) -> list[RGBImage]:
        """The network's inputs, from the images of `history` and any stored flow to each."""
        if self.stream == "flow":
            needed = list(zip(images, flows, strict=True))[-self.frames - IMAGES["flow"] :]
            images = list(starmap(FlowStack().update, needed))
        return images[-self.frames :]

    def sample(self, inputs: Sequence[RGBImage], boxes: TubeletBoxes, labels: np.ndarray) -> Sample:
        flat = boxes.reshape(len(boxes), 4 * self.frames)
        return Sample.padded(np.stack(inputs), flat, labels, self._most)


class WholeWindows:
    """At most `count` windows, evenly spread and unchanged."""

    def __init__(self, windows: Windows, count: int | None = None) -> None:
        self._windows = windows
        places = [(run, end) for run in range(len(windows.runs)) for end in windows.ends(run)]
        self._places = spread(places, count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Sample:
        windows, place = self._windows, self._places[index]
        video, numbers = windows.history(*place)
        images = [video.read(number)["rgb"] for number in numbers]
        inputs = windows.inputs(images, video.flows(numbers))
        return windows.sample(inputs, *windows.tubelets(*place))


class WindowCrops:
    """`count` random crops of windows, seeded as `Crops` are.

    A window is cut into `key_frames` parts, and a sample has one random frame of each.
    """

    def __init__(
        self,
        windows: Windows,
        *,
        key_frames: int,
        count: int,
        size: Size,
        zoom: Sequence[float],
        seed: Sequence[int],
    ) -> None:
        self._windows, self._count, self._size = windows, count, size
        self._zoom, self._seed = zoom, seed
        part = np.arange(windows.frames) * min(key_frames, windows.frames) // windows.frames
        self._parts = np.unique(part, return_index=True, return_counts=True)[1:]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Sample:
        windows, rng = self._windows, np.random.default_rng([*self._seed, index])
        run = int(rng.integers(len(windows.runs)))
        end = int(rng.choice(windows.ends(run)))
        # Earlier frames let the window start at any phase of a held background.
        video, numbers = windows.history(run, end, more=int(rng.integers(_HELD_FRAMES)))
        frames = list(map(video.read, numbers))
        boxes, labels = windows.tubelets(run, end)

        objects = boxes[labels != IGNORED].mean(axis=1)
        view = View(rng, image=frames[0]["rgb"], objects=objects, size=self._size, zoom=self._zoom)
        seen, is_cut_off = view.boxes(boxes)
        is_there = (areas(seen) > 0).reshape(-1, windows.frames).any(axis=1)
        labels = np.where(is_cut_off.reshape(-1, windows.frames).any(axis=1), IGNORED, labels)
        boxes, labels = seen.reshape(boxes.shape)[is_there], labels[is_there]

        spatial, temporal = view.controls()
        regions = view.regions(boxes.mean(axis=1), modalities=1)
        step, period = 1 + spatial, _HELD_FRAMES if temporal else 1
        crops = view.augment(frames, ["rgb"])
        backgrounds = [subsample(crop, step) for (crop,) in crops[::period]]
        images = [
            read_regions(backgrounds[at // period], crop, regions, step)
            for at, crop in enumerate(crops)
        ]
        flows = (
            flow if flow is None else scaled_flow(view.crop(flow, STILL), view.scale)
            # Stored flow never went through the sensor.
            for flow in ([None] * len(numbers) if spatial or temporal else video.flows(numbers))
        )
        inputs, (firsts, lengths) = windows.inputs(images, flows), self._parts
        return windows.sample([inputs[at] for at in firsts + rng.integers(lengths)], boxes, labels)


def _tracks(video: CameraVideo, numbers: Sequence[int]) -> _Tracks:
    if video.targets is None:
        return _Tracks(np.empty((0, len(numbers), 4)), np.empty(0, np.int64))
    targets = video.targets[video.targets["frame"].isin(numbers)]
    labels = np.where(targets["ignored"], IGNORED, targets["label"])
    names, track = np.unique(np.c_[labels, targets["track"]], axis=0, return_inverse=True)
    boxes = np.full((len(names), len(numbers), 4), np.nan)
    boxes[track, np.searchsorted(numbers, targets["frame"])] = targets[XYXY]
    return _Tracks(boxes, names[:, 0])
