"""Generated street scenes as a data set."""

from collections.abc import Mapping
from functools import cache, partial

from vidoubt.arrays import Labels, Size
from vidoubt.data.labels import smooth
from vidoubt.data.records import SPLITS, LabelSet, Video
from vidoubt.data.scenes import CLASSES, StreetScene
from vidoubt.data.scenes.scene import check_size


def generate_scenes(
    *, seed: int, videos: Mapping[str, int], frames: int, size: Size, smoothing: int
) -> LabelSet:
    """`videos` gives each role's count. A street does not depend on how many others there are."""
    check_size(size)

    def street(role: str, index: int) -> Video[Labels]:
        own_seed = [seed, SPLITS.index(role), index]
        scene = cache(partial(StreetScene, seed=own_seed, size=(size[0], size[1])))
        return Video(
            f"street {index:02}", range(frames), lambda at: smooth(scene().labels(at), smoothing)
        )

    streets = {role: [street(role, index) for index in range(videos[role])] for role in SPLITS}
    return LabelSet(classes=CLASSES, videos=streets)
