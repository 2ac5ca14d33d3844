"""Training crops for a detector, of the kinds that the sensor will send it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from vidoubt.arrays import XYXY, Picture, Size
from vidoubt.boxes.geometry import Boxes, areas
from vidoubt.camera.sensor import NO_REGIONS, Regions, Sensor
from vidoubt.data.footage.records import Recording, Shot
from vidoubt.models.multibox import IGNORED, PADDING

_ON_AN_OBJECT = 0.85
_STRETCH = 1.2
_LEAST_VISIBLE = 0.4
_EACH_CONTROL = 0.3
_REGION_FOUND = 0.7
_BLURRED = 0.2
_GREY = (114, 114, 114)


class Sample(NamedTuple):
    picture: Picture
    boxes: NDArray[np.float32]
    labels: NDArray[np.int64]


class Truths:
    """Each frame's boxes, padded to one count so that samples stack into batches."""

    def __init__(self, videos: Sequence[Recording]) -> None:
        self.videos = videos
        self._frames: dict[tuple[int, int], tuple[Boxes, NDArray[np.int64]]] = {}
        for index, video in enumerate(videos):
            assert video.truth is not None
            boxes = video.truth[XYXY].to_numpy(np.float64)
            labels = np.where(video.truth["ignored"], IGNORED, video.truth["label"])
            for number, rows in video.truth.groupby("frame").indices.items():
                self._frames[index, number] = boxes[rows], labels[rows]
        self._most = max((len(labels) for _, labels in self._frames.values()), default=1)

    def of(self, video: int, number: int) -> tuple[Boxes, NDArray[np.int64]]:
        return self._frames.get((video, number), (np.empty((0, 4)), np.empty(0, np.int64)))

    def sample(self, picture: Picture, boxes: Boxes, labels: NDArray[np.int64]) -> Sample:
        spare = (0, self._most - len(labels))
        boxes = np.pad(boxes, (spare, (0, 0)))
        return Sample(
            picture, boxes.astype(np.float32), np.pad(labels, spare, constant_values=PADDING)
        )


class WholeFrames(Dataset[Sample]):
    """Every frame as it is, its modalities in turn."""

    def __init__(self, truths: Truths) -> None:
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
        self, truths: Truths, *, count: int, size: Size, zoom: Sequence[float], seed: Sequence[int]
    ) -> None:
        self._truths, self._count, self._zoom, self._seed = truths, count, zoom, seed
        self._extent = np.array(size[::-1])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Sample:
        rng = np.random.default_rng([*self._seed, index])
        which = int(rng.integers(len(self._truths.videos)))
        video = self._truths.videos[which]
        at = int(rng.integers(len(video.numbers)))
        shot = video.read(video.numbers[at])
        boxes, labels = self._truths.of(which, video.numbers[at])

        warp = self._warp(rng, next(iter(shot.values())), boxes[labels != IGNORED])
        corners = boxes.reshape(-1, 2, 2) * warp.diagonal() + warp[:, 2]
        whole = np.sort(corners, axis=1).reshape(-1, 4)
        boxes = whole.clip(0, np.tile(self._extent, 2))
        labels = np.where(areas(boxes) < _LEAST_VISIBLE * areas(whole), IGNORED, labels)
        boxes, labels = boxes[areas(boxes) > 0], labels[areas(boxes) > 0]

        modalities = rng.permutation(list(shot))[: rng.integers(1, len(shot) + 1)].tolist()
        spatial, temporal = np.where(rng.random(2) < _EACH_CONTROL, 2, 1).tolist()
        shots = [video.read(video.numbers[max(at - 1, 0)]), shot] if temporal > 1 else [shot]
        *earlier, shot = self._develop(rng, shots, modalities, warp)
        sensor = Sensor(modalities=modalities, spatial=spatial, temporal=temporal)
        for held in earlier:
            sensor.capture(held, NO_REGIONS)
        capture = sensor.capture(shot, self._regions(rng, boxes, len(modalities)))
        return self._truths.sample(capture.picture, boxes, labels)

    def _warp(self, rng: np.random.Generator, picture: Picture, objects: Boxes) -> np.ndarray:
        """From the frame's pixel edges to the crop's: a zoom, a shift and perhaps a mirror."""
        stretch = _STRETCH ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
        scale = np.exp(rng.uniform(*np.log(self._zoom))) * stretch
        slack = picture.shape[1::-1] * scale - self._extent
        corner = rng.random(2) * slack
        if len(objects) and rng.random() < _ON_AN_OBJECT:
            centre = rng.choice(objects).reshape(2, 2).mean(axis=0) * scale
            around = (centre - rng.uniform(0.1, 0.9, 2) * self._extent).clip(0, slack)
            corner = np.where(slack > 0, around, corner)
        warp = np.column_stack([np.diag(scale), -corner])
        if rng.random() < 0.5:
            warp[0] = [0, 0, self._extent[0]] - warp[0]
        return warp

    def _develop(
        self, rng: np.random.Generator, shots: list[Shot], modalities: list[str], warp: np.ndarray
    ) -> list[Shot]:
        """The crop of each shot, under one random exposure for each modality."""
        # OpenCV maps pixel centres, not edges.
        warp = np.column_stack([warp[:, :2], warp[:, 2] + (warp.diagonal() - 1) / 2])
        blur = rng.uniform(0.5, 1.2) if rng.random() < _BLURRED else 0
        curves = {name: _tone_curve(rng) for name in modalities}

        def crop(picture: Picture, curve: np.ndarray) -> Picture:
            part = cv2.warpAffine(picture, warp, self._extent.tolist(), borderValue=_GREY)
            part = cv2.GaussianBlur(part, (5, 5), blur) if blur else part
            return np.asarray(cv2.LUT(part, curve), np.uint8)

        return [{name: crop(shot[name], curves[name]) for name in modalities} for shot in shots]

    def _regions(self, rng: np.random.Generator, boxes: Boxes, modalities: int) -> Regions:
        """Roughly on most objects, and on some that are not there, or regions would be a clue."""
        shifts = rng.uniform(-0.5, 0.5, (len(boxes), 2)) * self._extent
        guesses = np.vstack([boxes, boxes + np.tile(shifts, 2)])
        guesses = guesses[rng.random(len(guesses)) < _REGION_FOUND]
        sizes = np.tile(guesses[:, 2:] - guesses[:, :2], 2)
        guesses += rng.uniform(-0.1, 0.3, guesses.shape) * sizes * [-1, -1, 1, 1]
        return Regions(guesses, rng.integers(modalities, size=len(guesses)))


def _tone_curve(rng: np.random.Generator) -> NDArray[np.uint8]:
    gamma, contrast = np.exp(rng.uniform([-0.5, -0.5], [0.5, 0.4]))
    levels = (np.linspace(0, 1, 256) ** gamma - 0.5) * contrast + 0.5 + rng.uniform(-0.15, 0.15)
    return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)
