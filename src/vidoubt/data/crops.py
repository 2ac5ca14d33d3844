"""Training crops for a detector, of the kinds that the sensor will send it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from vidoubt.arrays import XYXY, RGBImage, Size
from vidoubt.boxes.geometry import Boxes, areas
from vidoubt.camera.sensor import NO_REGIONS, Sensor
from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.transforms import View
from vidoubt.models.multibox import IGNORED, PADDING


class Sample(NamedTuple):
    picture: RGBImage
    boxes: NDArray[np.float32]
    labels: NDArray[np.int64]

    @classmethod
    def padded(cls, picture: RGBImage, boxes: Boxes, labels: NDArray[np.int64], count: int) -> Self:
        spare = (0, count - len(labels))
        boxes = np.pad(boxes, (spare, (0, 0)))
        return cls(
            picture, boxes.astype(np.float32), np.pad(labels, spare, constant_values=PADDING)
        )


class Targets:
    """Each frame's boxes, padded to one count so that samples stack into batches."""

    def __init__(self, videos: Sequence[CameraVideo]) -> None:
        self.videos = videos
        self._frames: dict[tuple[int, int], tuple[Boxes, NDArray[np.int64]]] = {}
        for index, video in enumerate(videos):
            assert video.targets is not None
            boxes = video.targets[XYXY].to_numpy(np.float64)
            labels = np.where(video.targets["ignored"], IGNORED, video.targets["label"])
            for number, rows in video.targets.groupby("frame").indices.items():
                self._frames[index, number] = boxes[rows], labels[rows]
        self._most = max((len(labels) for _, labels in self._frames.values()), default=1)

    def of(self, video: int, number: int) -> tuple[Boxes, NDArray[np.int64]]:
        return self._frames.get((video, number), (np.empty((0, 4)), np.empty(0, np.int64)))

    def sample(self, picture: RGBImage, boxes: Boxes, labels: NDArray[np.int64]) -> Sample:
        return Sample.padded(picture, boxes, labels, self._most)


class WholeFrames(Dataset[Sample]):
    """Every frame as it is, its modalities in turn."""

    def __init__(self, truths: Targets) -> None:
        self._truths = truths
        self._places = [(i, n) for i, video in enumerate(truths.videos) for n in video.numbers]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Sample:
        video, number = self._places[index]
        pictures = list(self._truths.videos[video].read(number).values())
        return self._truths.sample(pictures[index % len(pictures)], *self._truths.of(video, number))


class Crops(Dataset[Sample]):
    """A sample depends on `seed` and its index alone. Each video is drawn equally often."""

    def __init__(
        self, truths: Targets, *, count: int, size: Size, zoom: Sequence[float], seed: Sequence[int]
    ) -> None:
        self._truths, self._count, self._zoom, self._seed = truths, count, zoom, seed
        self._size = size

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([*self._seed, index])
        which = int(rng.integers(len(self._truths.videos)))
        video = self._truths.videos[which]
        at = int(rng.integers(len(video.numbers)))
        shot = video.read(video.numbers[at])
        boxes, labels = self._truths.of(which, video.numbers[at])

        picture, objects = next(iter(shot.values())), boxes[labels != IGNORED]
        view = View(rng, picture=picture, objects=objects, size=self._size, zoom=self._zoom)
        boxes, is_cut_off = view.boxes(boxes)
        labels = np.where(is_cut_off, IGNORED, labels)
        boxes, labels = boxes[areas(boxes) > 0], labels[areas(boxes) > 0]

        modalities = rng.permutation(list(shot))[: rng.integers(1, len(shot) + 1)].tolist()
        spatial, temporal = (2 if is_on else 1 for is_on in view.controls())
        shots = [video.read(video.numbers[max(at - 1, 0)]), shot] if temporal > 1 else [shot]
        *earlier, shot = view.develop(shots, modalities)
        sensor = Sensor(modalities=modalities, spatial=spatial, temporal=temporal)
        for held in earlier:
            sensor.capture(held, NO_REGIONS)
        capture = sensor.capture(shot, view.regions(boxes, len(modalities)))
        return self._truths.sample(capture.picture, boxes, labels)
