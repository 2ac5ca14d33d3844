"""Generated scenes as camera datasets: RGB and thermal drives, and clips of actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal, get_args

import pandas as pd
from annotated_types import Len

from vidoubt.bounds import Count, Fraction, FrameSize, Natural
from vidoubt.data.footage.records import (
    TARGET_COLUMNS,
    CameraFrame,
    CameraSet,
    CameraVideo,
)
from vidoubt.data.records import SPLITS
from vidoubt.data.scenes.actors import ACTIONS
from vidoubt.data.scenes.filmed import BOX_CLASSES, ActionScene, FilmedScene, PairedScene
from vidoubt.data.scenes.sensors import CONDITIONS
from vidoubt.data.schema import BySplit, Modality, as_dict

Condition = Literal["clear", "night", "hot", "glare"]


def generate_footage(
    *,
    seed: Natural,
    videos: BySplit[Natural],
    frames: Count,
    size: FrameSize,
    modalities: Annotated[Sequence[Modality], Len(1)] = ("rgb", "thermal"),
    conditions: Annotated[Sequence[Condition], Len(1)] = get_args(Condition),
) -> CameraSet:
    """Generate `data=paired_scenes`. Each split's `videos` take the `conditions` in turn."""

    def street(split: str, index: int) -> CameraVideo:
        condition = conditions[index % len(conditions)]
        scene = partial(
            PairedScene,
            seed=[seed, SPLITS.index(split), index],
            size=(size[0], size[1]),
            conditions=CONDITIONS[condition],
        )
        return _video(f"street {index:02} {condition}", scene, frames, modalities)

    streets = {
        split: [street(split, index) for index in range(as_dict(videos).get(split, 0))]
        for split in SPLITS
    }
    return CameraSet(classes=BOX_CLASSES, modalities=modalities, videos=streets, is_generated=True)


def generate_actions(
    *,
    seed: Natural,
    videos: BySplit[Natural],
    frames: Count,
    size: FrameSize,
    camera_motion: Fraction = 0.0,
) -> CameraSet:
    """Generate `data=action_scenes`. Each split's `videos` take the actions in turn."""
    actions, modalities = tuple(ACTIONS), ("rgb",)

    def clip(split: str, index: int) -> CameraVideo:
        action = actions[index % len(actions)]
        scene = partial(
            ActionScene,
            seed=[seed, SPLITS.index(split), index],
            size=(size[0], size[1]),
            action=action,
            frames=frames,
            camera_motion=camera_motion,
        )
        return _video(f"clip {index:03} {action}", scene, frames, modalities)

    clips = {
        split: [clip(split, index) for index in range(as_dict(videos).get(split, 0))]
        for split in SPLITS
    }
    return CameraSet(classes=actions, modalities=modalities, videos=clips, is_generated=True)


def _video(
    name: str, build: Callable[[], FilmedScene], frames: int, modalities: Sequence[str]
) -> CameraVideo:
    scene = _LazyScene(build, frames, modalities)
    return CameraVideo(
        name, range(frames), scene.read, fps=FilmedScene.fps, read_targets=scene.targets
    )


@dataclass(frozen=True)
class _LazyScene:
    """Builds its scene on first use, as a cached job needs only the name."""

    build: Callable[[], FilmedScene]
    frames: int
    modalities: Sequence[str]

    @cached_property
    def _scene(self) -> FilmedScene:
        return self.build()

    def read(self, number: int) -> CameraFrame:
        return self._scene.render(number, self.modalities)

    def targets(self) -> pd.DataFrame:
        rows = [(frame, *box) for frame in range(self.frames) for box in self._scene.boxes(frame)]
        return pd.DataFrame(rows, columns=list(TARGET_COLUMNS)).astype(TARGET_COLUMNS)
