"""Read box tracks in the text layouts of CAMEL, MOTChallenge and single-object trackers."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY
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
    if len(set(names := as_names(classes))) < len(names):
        raise InputError(f"data.classes must list distinct names, as [person], not {classes!r}.")
    return names


class ClassIds:
    """Maps the class ids in a file to indices into `classes`."""

    def __init__(
        self, *, classes: Sequence[str], ids: Mapping[Any, int], ignore: Collection[int]
    ) -> None:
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
        """Each row's label, which is `NO_CLASS` for classes that are not wanted."""
        if (is_unknown := ~rows["class"].isin(self.known)).any():
            id_ = f"{rows['class'][is_unknown].iloc[0]:g}"
            advice = f"Add it to data.ids, or drop its boxes with data.ignore=[{id_}]"
            refuse(path, is_unknown, f"class {id_} is unknown. {advice}")
        return rows["class"].map(self._label_of).fillna(NO_CLASS).astype(int)


def class_list(path: Path) -> Path | None:
    """The `labels.txt` that CVAT saves beside a `gt.txt`."""
    return find_entry(path.parent, "labels.txt") if path.name.lower() == "gt.txt" else None


def listed_ids(path: Path) -> dict[str, int] | None:
    """The ids that its `class_list` gives. None without one, or if it lists MOT's own classes."""
    if not (listing := class_list(path)):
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


def read_camel_targets(path: Path, ids: ClassIds) -> pd.DataFrame:
    """Read rows of `frame track class x y w h`."""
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
    """Read a tracker's or detector's file in MOT's layout, `frame track x y w h [score ...]`.

    Returns a row for each box, with `frame`, `track`, `x1`, `y1`, `x2`, `y2` and `score`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "tracker.txt").write_bytes(b"1,7,10,20,30,40,0.9")
    ...     read_mot_boxes(Path(folder, "tracker.txt"))
       frame  track    x1    y1    x2    y2  score
    0      1      7  10.0  20.0  40.0  60.0    0.9
    """
    return _mot_rows(Path(path))[["frame", "track", *XYXY, "score"]].reset_index(drop=True)


def read_mot_truth(
    path: str | Path,
    ids: ClassIds | None = None,
    *,
    ignore: Collection[int] = (),
    benchmark: str = "",
) -> pd.DataFrame:
    """Read a `gt.txt` as MOT's benchmarks do, unless `ids` or CVAT's `labels.txt` names classes.

    Pedestrians have label 0, and so have distractors, which are `ignored`. Rows that do not count
    are ignored with label -1: they are no targets, but may draw a track away from a distractor.

    Args:
        path: The file.
        ids: The classes, where they are not MOT's.
        ignore: Class ids whose rows do not count.
        benchmark: A name such as MOT20 or MOT20-01. By default, the last such name in the path.

    Returns:
        A row for each box, with `frame`, `track`, `label`, `x1`, `y1`, `x2`, `y2` and `ignored`.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "gt.txt").write_bytes(b"1,7,10,20,30,40,1,1,0.5")
    ...     read_mot_truth(Path(folder, "gt.txt"))
       frame  track  label    x1    y1    x2    y2  ignored
    0      1      7      0  10.0  20.0  40.0  60.0    False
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
        rows = rows.assign(label=labels, ignored=labels == NO_CLASS)
    else:
        advice = "With data=video, name others with data.classes and data.ids"
        is_unknown = is_used & ~rows["class"].isin(_MOT_CLASSES)
        refuse(path, is_unknown, f"MOT's classes are 1 to 13. {advice}")
        years = _BENCHMARK.findall(f"{path.absolute().as_posix()}/{benchmark}")
        distractors = _MOT20_DISTRACTORS if years[-1:] == ["20"] else _DISTRACTORS
        counts &= rows["class"] == _PEDESTRIAN
        is_person = counts | (is_used & rows["class"].isin(distractors))
        rows = rows.assign(label=np.where(is_person, 0, NO_CLASS), ignored=~counts)
    return rows[list(TARGET_COLUMNS)].reset_index(drop=True)


def read_corner_targets(path: Path) -> pd.DataFrame:
    """Read one object's `x1 y1 x2 y2` in each frame. Here `frame` is the row's place, from 1."""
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
