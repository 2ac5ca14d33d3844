"""Generated street scenes as footage: RGB and thermal drives, and clips of actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal, get_args

import pandas as pd
from annotated_types import Len

from vidoubt.bounds import Count, Fraction, FrameSize, Natural
from vidoubt.data.footage.records import (
    MODALITIES,
    TARGET_COLUMNS,
    CameraFrame,
    CameraSet,
    CameraVideo,
)
from vidoubt.data.records import SPLITS
from vidoubt.data.scenes import (
    ACTIONS,
    BOX_CLASSES,
    CONDITIONS,
    ActionScene,
    FilmedScene,
    PairedScene,
)
from vidoubt.data.scenes.scene import check_size
from vidoubt.data.schema import BySplit, Modality, as_dict
from vidoubt.errors import InputError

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
    """`videos` gives each role's count. A role's videos take the `conditions` in turn."""
    check_size(size)
    _check_names("modalities", modalities, MODALITIES)
    _check_names("conditions", conditions, list(CONDITIONS))
    used = tuple(name for name in MODALITIES if name in modalities)

    def street(role: str, index: int) -> CameraVideo:
        condition = conditions[index % len(conditions)]
        scene = partial(
            PairedScene,
            seed=[seed, SPLITS.index(role), index],
            size=(size[0], size[1]),
            conditions=CONDITIONS[condition],
        )
        return _record(f"street {index:02} {condition}", scene, frames, used)

    streets = {
        role: [street(role, index) for index in range(as_dict(videos).get(role, 0))]
        for role in SPLITS
    }
    return CameraSet(classes=BOX_CLASSES, modalities=used, videos=streets, is_generated=True)


def generate_actions(
    *,
    seed: Natural,
    videos: BySplit[Natural],
    frames: Count,
    size: FrameSize,
    camera_motion: Fraction = 0.0,
) -> CameraSet:
    """`videos` gives each role's count. A role's clips take the actions in turn."""
    check_size(size)
    if not isinstance(camera_motion, int | float) or not 0 <= camera_motion <= 1:
        raise InputError(f"data.camera_motion must be a number from 0 to 1, not {camera_motion}.")
    actions, modalities = tuple(ACTIONS), ("rgb",)

    def clip(role: str, index: int) -> CameraVideo:
        action = actions[index % len(actions)]
        scene = partial(
            ActionScene,
            seed=[seed, SPLITS.index(role), index],
            size=(size[0], size[1]),
            action=action,
            frames=frames,
            camera_motion=camera_motion,
        )
        return _record(f"clip {index:03} {action}", scene, frames, modalities)

    clips = {
        role: [clip(role, index) for index in range(as_dict(videos).get(role, 0))]
        for role in SPLITS
    }
    return CameraSet(classes=actions, modalities=modalities, videos=clips, is_generated=True)


def _record(
    name: str, build: Callable[[], FilmedScene], frames: int, modalities: Sequence[str]
) -> CameraVideo:
    take = _Take(build, frames, modalities)
    return CameraVideo(
        name, range(frames), take.shot, fps=FilmedScene.fps, read_targets=take.targets
    )


@dataclass(frozen=True)
class _Take:
    """Builds its scene on first use, as a cached job needs only the name."""

    build: Callable[[], FilmedScene]
    frames: int
    modalities: Sequence[str]

    @cached_property
    def _scene(self) -> FilmedScene:
        return self.build()

    def shot(self, number: int) -> CameraFrame:
        return self._scene.shot(number, self.modalities)

    def targets(self) -> pd.DataFrame:
        rows = [(frame, *box) for frame in range(self.frames) for box in self._scene.boxes(frame)]
        return pd.DataFrame(rows, columns=list(TARGET_COLUMNS)).astype(TARGET_COLUMNS)


def _check_names(key: str, names: Sequence[str], known: Sequence[str]) -> None:
    if not names or not set(names) <= set(known):
        raise InputError(f"data.{key} must list some of {', '.join(known)}, not {names}.")
