"""Box tracks in the text layouts of CAMEL, MOTChallenge and single-object trackers."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.arrays import MAX_CLASSES, XYXY
from vidoubt.data.classes import as_names
from vidoubt.data.files import ENCODING, find_entry, reading
from vidoubt.data.footage.records import NO_CLASS, TARGET_COLUMNS
from vidoubt.data.footage.rows import read_rows, refuse
from vidoubt.errors import InputError

_MOT_CLASSES = range(1, 14)
_PEDESTRIAN = 1
_DISTRACTORS = (2, 7, 8, 12)  # person on a vehicle, static person, distractor, reflection
_MOT20_DISTRACTORS = (*_DISTRACTORS, 6)  # and a vehicle without a motor, such as a pram
_BENCHMARK = re.compile(r"(?:^|/)MOT-?(\d\d)", re.IGNORECASE)
_MOT_NAMES = ["pedestrian", "person on vehicle"]  # How CVAT's list of MOT's own classes starts.
_CAMEL_CLASSES = range(91)  # CAMEL numbers them as COCO does.


def box_classes(classes: Sequence[str]) -> list[str]:
    """The names that `data.classes` gives."""
    is_list = isinstance(classes, Sequence) and not isinstance(classes, str)
    if not is_list or not classes or len(set(names := as_names(classes))) < len(names):
        raise InputError(f"data.classes must list distinct names, as [person], not {classes!r}.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"data.classes: {len(names)} are above the limit of {MAX_CLASSES}.")
    return names


def check_ignore(ignore: Collection[int]) -> None:
    if not isinstance(ignore, Collection) or not all(type(id_) is int for id_ in ignore):
        raise InputError(f"data.ignore must be a list of class ids, not {ignore!r}.")


class ClassIds:
    """From the class ids in a file to places in `classes`."""

    def __init__(
        self, *, classes: Sequence[str], ids: Mapping[Any, int], ignore: Collection[int]
    ) -> None:
        if not isinstance(ids, Mapping):
            raise InputError(f"data.ids must be like {{person: 1, car: 3}}, not {ids!r}.")
        check_ignore(ignore)
        ids = {str(name): id_ for name, id_ in ids.items()}
        if unknown := [name for name in classes if name not in ids]:
            raise InputError(
                f"data.classes: {unknown[0]} is none of {', '.join(ids)}. "
                f"Give its id with +data.ids.{unknown[0]}=N."
            )
        self.known = [*ids.values(), *ignore]
        self._label_of = {
            ids[name]: at for at, name in enumerate(classes) if ids[name] not in ignore
        }

    def labels(self, rows: pd.DataFrame, path: Path) -> pd.Series:
        """`NO_CLASS` for the rows of classes that are not wanted."""
        if (is_unknown := ~rows["class"].isin(self.known)).any():
            id_ = f"{rows['class'][is_unknown].iloc[0]:g}"
            advice = f"Add it to data.ids, or drop its boxes with data.ignore=[{id_}]"
            refuse(path, is_unknown, f"class {id_} is unknown. {advice}")
        return rows["class"].map(self._label_of).fillna(NO_CLASS).astype(int)


def class_list(truth: Path) -> Path | None:
    """The `labels.txt` that CVAT saves beside a `gt.txt`."""
    return find_entry(truth.parent, "labels.txt") if truth.name.lower() == "gt.txt" else None


def listed_ids(truth: Path) -> dict[str, int] | None:
    """The ids that its `class_list` gives. None without one, or if it lists MOT's own classes."""
    if not (listing := class_list(truth)):
        return None
    with reading(listing):
        names = [
            line.strip()
            for line in listing.read_text(encoding=ENCODING).splitlines()
            if line.strip()
        ]
    if not names:
        raise InputError(f"{listing} is empty. List a class on each line, or remove the file.")
    if [name.lower().replace("_", " ") for name in names[:2]] == _MOT_NAMES:
        return None
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{listing} lists {twice[0]} twice.")
    return {name: id_ for id_, name in enumerate(names, start=1)}


def read_camel_truth(path: Path, ids: ClassIds) -> pd.DataFrame:
    rows = read_rows(path, ["frame", "track", "class", "x", "y", "w", "h"])
    if len(rows) and (rows["h"] <= 1).all():
        raise InputError(
            f"{path}: no box is over 1 pixel high, so its last column may be MOT's flag. "
            "Read MOT's layout with data=video data.label_format=mot."
        )
    labels = ids.labels(rows, path)
    return _with_corners(rows).assign(label=labels, ignored=labels == NO_CLASS)[
        list(TARGET_COLUMNS)
    ]


def read_mot_boxes(path: str | Path) -> pd.DataFrame:
    """Every row of a tracker's or detector's file: `frame`, `track`, the corners and `score`."""
    return _mot_rows(Path(path))[["frame", "track", *XYXY, "score"]].reset_index(drop=True)


def read_mot_truth(
    path: str | Path,
    ids: ClassIds | None = None,
    *,
    ignore: Collection[int] = (),
    benchmark: str = "",
) -> pd.DataFrame:
    """A `gt.txt` as MOT's benchmarks take it, unless `ids` or CVAT's `labels.txt` names classes.

    Pedestrians have label 0, and so have distractors, which are `ignored`. Rows that do not count,
    as those with a class in `ignore`, are ignored with label -1: they are no truth, but may draw a
    track away from a distractor. `benchmark` is a name such as MOT20 or MOT20-01; without it, the
    last such name in the path counts.
    """
    path = Path(path)
    rows = _mot_rows(path)
    if _is_camel(rows):
        raise InputError(
            f"{path} has a class where MOT has x, and a height where MOT has its flag. "
            "Read CAMEL's layout with data=camel, or data=video data.label_format=camel."
        )
    if not ids and (listed := listed_ids(path)):
        ids = ClassIds(classes=list(listed), ids=listed, ignore=ignore)
    if not _has_classes(rows, ids.known if ids else ()):
        rows["class"] = _PEDESTRIAN
    is_used = ~rows["class"].isin(ignore)
    counts = is_used & (rows["score"] != 0)
    if ids:
        labels = ids.labels(rows[counts], path).reindex(rows.index, fill_value=NO_CLASS)
        truth = rows.assign(label=labels, ignored=labels == NO_CLASS)
    else:
        advice = "With data=video, name others with data.classes and data.ids"
        is_unknown = is_used & ~rows["class"].isin(_MOT_CLASSES)
        refuse(path, is_unknown, f"MOT's classes are 1 to 13. {advice}")
        years = _BENCHMARK.findall(f"{path.absolute().as_posix()}/{benchmark}")
        distractors = _MOT20_DISTRACTORS if years[-1:] == ["20"] else _DISTRACTORS
        counts &= rows["class"] == _PEDESTRIAN
        is_person = counts | (is_used & rows["class"].isin(distractors))
        truth = rows.assign(label=np.where(is_person, 0, NO_CLASS), ignored=~counts)
    return truth[list(TARGET_COLUMNS)].reset_index(drop=True)


def read_corner_truth(path: Path) -> pd.DataFrame:
    """One object, a row for each frame. Here `frame` is the row's place, from 1."""
    rows = read_rows(path, ["x", "y", "x2", "y2"]).set_axis(XYXY, axis=1)
    is_inverted = (rows["x2"] < rows["x1"]) | (rows["y2"] < rows["y1"])
    refuse(path, is_inverted, "expected x1 y1 x2 y2, but the second corner is before the first")
    return rows.assign(frame=range(1, len(rows) + 1), track=1, label=0, ignored=False)[
        list(TARGET_COLUMNS)
    ]


def _mot_rows(path: Path) -> pd.DataFrame:
    rows = read_rows(path, ["frame", "track", "x", "y", "w", "h"], ["score", "class", "seen", "z"])
    return _with_corners(rows).assign(score=rows.get("score", 1.0))


def _has_classes(rows: pd.DataFrame, known: Collection[int]) -> bool:
    if "class" not in rows or (rows["class"] == -1).all():
        return False
    if "z" not in rows:
        return True
    # Of ten columns, MOT15's last three are a place in the world, or 0 or -1 for none. VisDrone's
    # are a class, and truncation and occlusion as levels up to 2.
    is_id = (rows["class"] >= 0) & (rows["class"] % 1 == 0)
    has_levels = (rows.filter(["seen", "z"]) <= 2).all(axis=None)
    return bool(is_id.all() and has_levels and (rows["class"].any() or 0 in known))


def _is_camel(rows: pd.DataFrame) -> bool:
    """Whether each track keeps a class as its x, and the flags or scores are rather heights."""
    return bool(
        "seen" not in rows
        and (rows["score"] > 1).mean() > 0.5
        and rows["x"].isin(_CAMEL_CLASSES).all()
        and (rows[rows["track"] >= 0].groupby("track")["x"].nunique() == 1).all()
    )


def _with_corners(rows: pd.DataFrame) -> pd.DataFrame:
    x, y = rows["x"], rows["y"]
    return rows.assign(x1=x, y1=y, x2=x + rows["w"], y2=y + rows["h"])
