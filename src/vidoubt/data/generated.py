"""Generated street scenes as a dataset of label videos."""

from dataclasses import dataclass
from functools import cached_property

from vidoubt.arrays import Labels, Size
from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.data.labels import check_smoothing, smooth
from vidoubt.data.records import SPLITS, LabelSet, Video
from vidoubt.data.scenes import CLASSES, StreetScene
from vidoubt.data.schema import BySplit, as_dict


def generate_scenes(
    *, seed: Natural, videos: BySplit[Natural], frames: Count, size: FrameSize, smoothing: Count
) -> LabelSet:
    """Generate `data=scenes`, with as many videos in each split as `videos` says.

    A street depends only on the seed, its split and its index, not on how many others there are.
    """
    check_smoothing(smoothing)

    def street(split: str, index: int) -> Video[Labels]:
        source = _Street([seed, SPLITS.index(split), index], (size[0], size[1]), smoothing)
        return Video(f"street {index:02}", range(frames), source.read)

    counts = dict.fromkeys(SPLITS, 0) | as_dict(videos)
    streets = {split: [street(split, index) for index in range(counts[split])] for split in SPLITS}
    return LabelSet(classes=CLASSES, videos=streets)


@dataclass
class _Street:
    """Builds its scene on first use, as a cached job needs only the video's name."""

    seed: list[int]
    size: Size
    smoothing: int

    def read(self, number: int) -> Labels:
        return smooth(self._scene.labels(number), self.smoothing)

    @cached_property
    def _scene(self) -> StreetScene:
        return StreetScene(seed=self.seed, size=self.size)
