"""Box tracks in the text layouts of CAMEL, MOTChallenge and single-object trackers."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vidoubt.arrays import MAX_CLASSES, XYXY
from vidoubt.data.classes import as_names
from vidoubt.data.footage.records import NO_CLASS, TRUTH
from vidoubt.data.footage.rows import read_rows, refuse
from vidoubt.errors import InputError

_MOT_CLASSES = range(1, 14)
_PEDESTRIAN = 1
_DISTRACTORS = (2, 7, 8, 12)  # person on a vehicle, static person, distractor, reflection
_MOT20_DISTRACTORS = (*_DISTRACTORS, 6)  # and a vehicle without a motor, such as a pram
_BENCHMARK = re.compile(r"(?:^|/)MOT-?(\d\d)", re.IGNORECASE)


def box_classes(classes: Sequence[str]) -> list[str]:
    """The names that `data.classes` gives."""
    is_list = isinstance(classes, Sequence) and not isinstance(classes, str)
    if not is_list or not classes or len(set(names := as_names(classes))) < len(names):
        raise InputError(f"data.classes must list distinct names, as [person], not {classes!r}.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"data.classes: {len(names)} are above the limit of {MAX_CLASSES}.")
    return names


class ClassIds:
    """From the class ids in a file to places in `classes`."""

    def __init__(
        self, *, classes: Sequence[str], ids: Mapping[str, int], ignore: Collection[int]
    ) -> None:
        if not isinstance(ids, Mapping):
            raise InputError(f"data.ids must be like {{person: 1, car: 3}}, not {ids!r}.")
        if isinstance(ignore, str) or not isinstance(ignore, Collection):
            raise InputError(f"data.ignore must be a list of class ids, not {ignore!r}.")
        ids = {str(name): id_ for name, id_ in ids.items()}
        if unknown := [name for name in classes if name not in ids]:
            raise InputError(
                f"data.classes: {unknown[0]} is none of {', '.join(ids)}. "
                f"Give its id with +data.ids.{unknown[0]}=N."
            )
        self._known = [*ids.values(), *ignore]
        self._label_of = {
            ids[name]: at for at, name in enumerate(classes) if ids[name] not in ignore
        }

    def label(self, rows: pd.DataFrame, path: Path) -> pd.DataFrame:
        """The rows of the wanted classes, each with its `label`."""
        if (is_unknown := ~rows["class"].isin(self._known)).any():
            id_ = f"{rows['class'][is_unknown].iloc[0]:g}"
            advice = f"Add it to data.ids, or drop its boxes with data.ignore=[{id_}]"
            refuse(path, is_unknown, f"class {id_} is unknown. {advice}")
        wanted = rows[rows["class"].isin(list(self._label_of))]
        return wanted.assign(label=wanted["class"].map(self._label_of).astype(int))


def read_camel_truth(path: Path, ids: ClassIds) -> pd.DataFrame:
    rows = read_rows(path, ["frame", "track", "class", "x", "y", "w", "h"])
    return _with_corners(ids.label(rows, path)).assign(ignored=False)[list(TRUTH)]


def read_mot_boxes(path: str | Path) -> pd.DataFrame:
    """Every row of a tracker's or detector's file: `frame`, `track`, the corners and `score`."""
    return _mot_rows(Path(path))[["frame", "track", *XYXY, "score"]].reset_index(drop=True)


def read_mot_truth(
    path: str | Path, ids: ClassIds | None = None, *, benchmark: str = ""
) -> pd.DataFrame:
    """The boxes as MOT's benchmarks take them, unless `ids` names the classes.

    Pedestrians have label 0, and so have distractors, which are `ignored`. All other rows are
    ignored with label -1: they are no truth, but may draw a track away from a distractor.
    `benchmark` is a name such as MOT20 or MOT20-01. Without it, the last one in the path counts.
    """
    path = Path(path)
    rows = _mot_rows(path)
    counts = rows["score"] != 0
    if ids:
        truth = ids.label(rows[counts], path).assign(ignored=False)
    else:
        refuse(path, ~rows["class"].isin(_MOT_CLASSES), "MOT's classes are 1 to 13")
        years = _BENCHMARK.findall(f"{path.absolute().as_posix()}/{benchmark}")
        distracts = rows["class"].isin(_MOT20_DISTRACTORS if years[-1:] == ["20"] else _DISTRACTORS)
        counts &= rows["class"] == _PEDESTRIAN
        truth = rows.assign(label=np.where(counts | distracts, 0, NO_CLASS), ignored=~counts)
    return truth[list(TRUTH)].reset_index(drop=True)


def read_corner_truth(path: Path) -> pd.DataFrame:
    """One object, a row for each frame. Here `frame` is the row's place, from 1."""
    rows = read_rows(path, ["x", "y", "x2", "y2"]).set_axis(XYXY, axis=1)
    is_inverted = (rows["x2"] < rows["x1"]) | (rows["y2"] < rows["y1"])
    refuse(path, is_inverted, "expected x1 y1 x2 y2, but the second corner is before the first")
    return rows.assign(frame=range(1, len(rows) + 1), track=1, label=0, ignored=False)[list(TRUTH)]


def _mot_rows(path: Path) -> pd.DataFrame:
    rows = read_rows(path, ["frame", "track", "x", "y", "w", "h"], ["score", "class", "seen", "z"])
    # MOT15 has ten columns and no class: its last three are a place in the world.
    if "z" in rows or "class" not in rows or (rows["class"] == -1).all():
        rows["class"] = _PEDESTRIAN
    return _with_corners(rows).assign(score=rows.get("score", 1.0))


def _with_corners(rows: pd.DataFrame) -> pd.DataFrame:
    x, y = rows["x"], rows["y"]
    return rows.assign(x1=x, y1=y, x2=x + rows["w"], y2=y + rows["h"])
