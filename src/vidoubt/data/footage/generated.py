"""Generated street scenes as RGB and thermal footage with box tracks."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from vidoubt.arrays import XYXY, Size
from vidoubt.data.footage.records import MODALITIES, Footage, Recording
from vidoubt.data.records import ROLES
from vidoubt.data.scenes import BOX_CLASSES, CONDITIONS, PairedScene
from vidoubt.errors import InputError

COLUMNS = {"frame": int, "track": int, "label": int, **dict.fromkeys(XYXY, float), "ignored": bool}


def generate_footage(
    *,
    seed: int,
    videos: Mapping[str, int],
    frames: int,
    size: Size,
    modalities: Sequence[str] = MODALITIES,
    conditions: Sequence[str] = tuple(CONDITIONS),
) -> Footage:
    """`videos` gives each role's count. A role's videos take the `conditions` in turn."""
    _check_names("modalities", modalities, MODALITIES)
    _check_names("conditions", conditions, list(CONDITIONS))
    modalities = tuple(name for name in MODALITIES if name in modalities)

    def street(role: str, index: int) -> Recording:
        condition = conditions[index % len(conditions)]
        scene = PairedScene(
            seed=[seed, ROLES.index(role), index],
            size=(size[0], size[1]),
            conditions=CONDITIONS[condition],
        )
        return Recording(
            f"street {index:02} {condition}",
            range(frames),
            partial(scene.shot, modalities=modalities),
            fps=scene.fps,
            read_truth=partial(_truth, scene, frames),
        )

    streets = {role: [street(role, index) for index in range(videos[role])] for role in ROLES}
    return Footage(classes=BOX_CLASSES, modalities=modalities, videos=streets)


def _check_names(key: str, names: Sequence[str], known: Sequence[str]) -> None:
    if not names or not set(names) <= set(known):
        raise InputError(f"data.{key} must list some of {', '.join(known)}, not {names}.")


def _truth(scene: PairedScene, frames: int) -> pd.DataFrame:
    rows = [(frame, *box) for frame in range(frames) for box in scene.boxes(frame)]
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
