"""Generated street scenes as a data set."""

from functools import cache, partial

from vidoubt.arrays import Labels
from vidoubt.bounds import Count, FrameSize, Natural
from vidoubt.data.labels import check_smoothing, smooth
from vidoubt.data.records import SPLITS, LabelSet, Video
from vidoubt.data.scenes import CLASSES, StreetScene
from vidoubt.data.scenes.scene import check_size
from vidoubt.data.schema import BySplit, as_dict


def generate_scenes(
    *, seed: Natural, videos: BySplit[Natural], frames: Count, size: FrameSize, smoothing: Count
) -> LabelSet:
    """`videos` gives each role's count. A street does not depend on how many others there are."""
    check_size(size)
    check_smoothing(smoothing)

    def street(role: str, index: int) -> Video[Labels]:
        own_seed = [seed, SPLITS.index(role), index]
        scene = cache(partial(StreetScene, seed=own_seed, size=(size[0], size[1])))
        return Video(
            f"street {index:02}", range(frames), lambda at: smooth(scene().labels(at), smoothing)
        )

    streets = {
        role: [street(role, index) for index in range(as_dict(videos).get(role, 0))]
        for role in SPLITS
    }
    return LabelSet(classes=CLASSES, videos=streets)
