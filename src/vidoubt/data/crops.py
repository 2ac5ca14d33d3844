"""The SSD's samples: whole frames, and random crops like those that the sensor will send."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vidoubt.arrays import XYXY, RGBImage, Size
from vidoubt.boxes.geometry import Boxes, areas
from vidoubt.data.footage.records import IGNORED, PADDING, CameraVideo
from vidoubt.data.transforms import View, read_regions, subsample


class Sample(NamedTuple):
    """An image with its boxes, which are padded to one count so that samples stack."""

    image: RGBImage
    boxes: NDArray[np.float32]
    labels: NDArray[np.int64]

    @classmethod
    def padded(cls, image: RGBImage, boxes: Boxes, labels: NDArray[np.int64], count: int) -> Self:
        spare = (0, count - len(labels))
        boxes = np.pad(boxes, (spare, (0, 0)))
        return cls(image, boxes.astype(np.float32), np.pad(labels, spare, constant_values=PADDING))


class Targets:
    """The boxes and labels of each frame of some videos. An unlabelled video has none."""

    def __init__(self, videos: Sequence[CameraVideo]) -> None:
        self.videos = videos
        self._frames: dict[tuple[int, int], tuple[Boxes, NDArray[np.int64]]] = {}
        for index, video in enumerate(videos):
            if video.targets is None:
                continue
            boxes = video.targets[XYXY].to_numpy(np.float64)
            labels = np.where(video.targets["ignored"], IGNORED, video.targets["label"])
            for number, rows in video.targets.groupby("frame").indices.items():
                self._frames[index, number] = boxes[rows], labels[rows]
        self._most = max((len(labels) for _, labels in self._frames.values()), default=1)

    def of(self, video: int, number: int) -> tuple[Boxes, NDArray[np.int64]]:
        return self._frames.get((video, number), (np.empty((0, 4)), np.empty(0, np.int64)))

    def sample(self, image: RGBImage, boxes: Boxes, labels: NDArray[np.int64]) -> Sample:
        return Sample.padded(image, boxes, labels, self._most)


class WholeFrames:
    """At most `count` frames, evenly spread and unchanged. Their modalities take turns."""

    def __init__(self, targets: Targets, count: int | None = None) -> None:
        self._targets = targets
        places = [(i, n) for i, video in enumerate(targets.videos) for n in video.numbers]
        self._places = spread(places, count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Sample:
        video, number = self._places[index]
        images = list(self._targets.videos[video].read(number).values())
        return self._targets.sample(images[index % len(images)], *self._targets.of(video, number))


class Crops:
    """`count` random crops of `size`. Each video is drawn equally often.

    A sample depends on `seed` and its index alone, so resumed training sees the same data.
    """

    def __init__(
        self,
        targets: Targets,
        *,
        count: int,
        size: Size,
        zoom: Sequence[float],
        seed: Sequence[int],
    ) -> None:
        self._targets, self._count, self._zoom, self._seed = targets, count, zoom, seed
        self._size = size

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([*self._seed, index])
        which = int(rng.integers(len(self._targets.videos)))
        video = self._targets.videos[which]
        at = int(rng.integers(len(video.numbers)))
        frame = video.read(video.numbers[at])
        boxes, labels = self._targets.of(which, video.numbers[at])

        image, objects = next(iter(frame.values())), boxes[labels != IGNORED]
        view = View(rng, image=image, objects=objects, size=self._size, zoom=self._zoom)
        boxes, is_cut_off = view.boxes(boxes)
        labels = np.where(is_cut_off, IGNORED, labels)
        boxes, labels = boxes[areas(boxes) > 0], labels[areas(boxes) > 0]

        modalities = rng.permutation(list(frame))[: rng.integers(1, len(frame) + 1)].tolist()
        spatial, temporal = (2 if is_on else 1 for is_on in view.controls())
        frames = [video.read(video.numbers[max(at - 1, 0)]), frame] if temporal > 1 else [frame]
        crops = view.augment(frames, modalities)
        # Under temporal control, the background is held from the frame before.
        background = subsample(crops[0][0], spatial)
        image = read_regions(background, crops[-1], view.regions(boxes, len(modalities)), spatial)
        return self._targets.sample(image, boxes, labels)


def spread[Item](items: list[Item], count: int | None) -> list[Item]:
    """At most `count` of the items, at even steps. None keeps all."""
    return items[:: -(-len(items) // count)] if count and items else items
