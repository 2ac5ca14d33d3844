"""The forecaster's samples: clips of label maps, from videos and from stills."""

from collections.abc import Collection, Sequence

import numpy as np

from vidoubt.arrays import UNLABELLED, LabelClip, Labels, Size
from vidoubt.data.labels import fill_unlabelled
from vidoubt.data.records import Video
from vidoubt.data.stills import OVERSAMPLING, animate

ClipPair = tuple[LabelClip, LabelClip]
"""The input frames, with no unlabelled pixel, and the frame that follows each of them."""


class AllClips:
    """Every clip of `context` + 1 frames, in order and unchanged. Stills have none."""

    def __init__(self, videos: Sequence[Video[Labels]], *, context: int) -> None:
        self._spans = [(video, span) for video in videos for span in _spans(video, context + 1)]

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: int) -> ClipPair:
        video, numbers = self._spans[index]
        return _pair(np.stack([video.read(number) for number in numbers]))


class Clips:
    """`count` random clips, mirrored half of the time, and cut to `crop` if one is given.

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
        self._sources = [
            (video, numbers)
            for video in videos
            for numbers in _spans(video, 1 if video.is_stills else self._frames)
        ]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> ClipPair:
        rng = np.random.default_rng([*self._seed, index])
        video, numbers = self._sources[rng.integers(len(self._sources))]
        clip = self._draw(np.stack([video.read(number) for number in numbers]), video, rng)
        if rng.random() < 0.5:
            clip = np.ascontiguousarray(clip[..., ::-1])
        return _pair(clip)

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


def _spans(video: Video[Labels], length: int) -> list[Sequence[int]]:
    """The frame numbers of every stretch of that length without a gap."""
    return [run[at : at + length] for run in video.runs() for at in range(len(run) - length + 1)]


def _pair(clip: LabelClip) -> ClipPair:
    return np.stack([fill_unlabelled(frame) for frame in clip[:-1]]), clip[1:]
