"""Random clips for the forecaster, from videos and from stills."""

from collections.abc import Collection, Sequence
from typing import Annotated

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from vidoubt.arrays import UNLABELLED, LabelClip, Labels, Size
from vidoubt.data.labels import fill_unlabelled
from vidoubt.data.records import Video
from vidoubt.data.stills import OVERSAMPLING, animate

Clip = Annotated[Tensor, "frame row col"]


class Clips(Dataset[tuple[Clip, Clip]]):
    """Pairs of input frames and the frames that follow them, cut to `crop` if one is given.

    A clip depends on `seed` and its index alone, so resumed training sees the same data.
    """

    def __init__(
        self,
        videos: Sequence[Video[Labels]],
        *,
        count: int,
        context: int,
        crop: Size | None,
        things: Collection[int],
        seed: Sequence[int],
    ) -> None:
        self._count, self._frames, self._crop = count, context + 1, crop
        self._things, self._seed = things, seed
        self._sources = [(video, numbers) for video in videos for numbers in self._spans(video)]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> tuple[Clip, Clip]:
        rng = np.random.default_rng([*self._seed, index])
        video, numbers = self._sources[rng.integers(len(self._sources))]
        clip = self._draw(np.stack([video.read(number) for number in numbers]), video, rng)
        if rng.random() < 0.5:
            clip = np.ascontiguousarray(clip[..., ::-1])
        inputs = np.stack([fill_unlabelled(frame) for frame in clip[:-1]])
        return torch.from_numpy(inputs), torch.from_numpy(clip[1:])

    def _spans(self, video: Video[Labels]) -> list[Sequence[int]]:
        if video.is_stills:
            return [[number] for number in video.numbers]
        return [
            run[start : start + self._frames]
            for run in video.runs()
            for start in range(len(run) - self._frames + 1)
        ]

    def _draw(self, frames: LabelClip, video: Video[Labels], rng: np.random.Generator) -> LabelClip:
        if video.is_stills:
            corner, size = self._window(frames[0, ::OVERSAMPLING, ::OVERSAMPLING], rng)
            return animate(
                frames[0],
                frames=self._frames,
                corner=corner,
                size=size,
                things=self._things,
                rng=rng,
            )
        (top, left), (rows, cols) = self._window(frames[len(frames) // 2], rng)
        return np.ascontiguousarray(frames[:, top : top + rows, left : left + cols])

    def _window(self, frame: Labels, rng: np.random.Generator) -> tuple[tuple[int, int], Size]:
        """Centre the crop on a class drawn evenly, or most crops would show only road and sky."""
        size = np.minimum(self._crop or frame.shape, frame.shape)
        present = np.flatnonzero(np.bincount(frame.ravel())[:UNLABELLED])
        label = rng.choice(present) if len(present) else UNLABELLED
        centre = np.unravel_index(rng.choice(np.flatnonzero(frame == label)), frame.shape)
        top, left = np.clip(centre - size // 2, 0, frame.shape - size)
        return (top, left), (size[0], size[1])
