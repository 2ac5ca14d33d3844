"""Read the ground-truth pickle of ACT (Kalogeiton et al.): clips, their action tubes, and splits.

Only arrays and plain containers are unpickled, so a downloaded file cannot run code.
"""

import pickle
from collections import Counter, OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY, Size
from vidoubt.data.footage.records import TARGET_COLUMNS
from vidoubt.errors import InputError

_LISTS = ("train_videos", "test_videos")
_BY_CLIP = ("nframes", "resolution", "gttubes")


@dataclass(frozen=True)
class Clip:
    name: str
    length: int
    size: Size
    tubes: Mapping[str, Sequence[np.ndarray]]
    """By action, in the pickle's order. A row is `frame x1 y1 x2 y2`, both corners in the box."""

    @property
    def action(self) -> str:
        """The action that it counts under when clips are split. Empty if it shows none."""
        return next(iter(self.tubes), "")

    def targets(self, classes: Sequence[str]) -> pd.DataFrame:
        """As `CameraVideo.targets`. A tube keeps its track whichever classes are used."""
        tubes = [(action, tube) for action, each in self.tubes.items() for tube in each]
        rows = [
            np.c_[tube, np.tile([track, classes.index(action)], (len(tube), 1))]
            for track, (action, tube) in enumerate(tubes, start=1)
            if action in classes
        ]
        table = pd.DataFrame(
            np.vstack([np.empty((0, 7)), *rows]), columns=["frame", *XYXY, "track", "label"]
        ).astype(dict.fromkeys(["frame", "track", "label"], np.int64))
        return table.assign(x2=table["x2"] + 1, y2=table["y2"] + 1, ignored=False)[
            list(TARGET_COLUMNS)
        ]


@dataclass(frozen=True)
class Split:
    actions: Sequence[str]
    train: Sequence[Clip]
    test: Sequence[Clip]


def read_split(path: Path, split: int) -> Split:
    """Read one of the pickle's pairs of training and test lists. `split` counts from 1."""
    content = _content(path)
    count = min(len(content[key]) for key in _LISTS)
    if not 1 <= split <= count:
        raise InputError(f"data.split must be from 1 to {count} for {path}, not {split!r}.")
    train, test = (content[key][split - 1] for key in _LISTS)
    if twice := _repeated([*train, *test]):
        raise InputError(f"{path}: split {split} lists {twice[0]} twice.")
    clips = ([_clip(path, content, name) for name in names] for names in (train, test))
    return Split(content["labels"], *clips)


def _content(path: Path) -> dict[str, Any]:
    content, keys = load_plain(path), ("labels", *_LISTS, *_BY_CLIP)
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a dict of {', '.join(keys)}.")
    if lacking := [key for key in keys if key not in content]:
        raise InputError(f"{path} has no {', '.join(lacking)}.")
    if not _is_list(content["labels"], str) or _repeated(content["labels"]):
        raise InputError(f"{path}: labels must be a list of distinct names.")
    for key in _LISTS:
        splits = content[key]
        if not (_is_list(splits) and splits and all(_is_list(names, str) for names in splits)):
            raise InputError(f"{path}: {key} must hold a list of clip names for each split.")
    for key in _BY_CLIP:
        if not isinstance(content[key], dict):
            raise InputError(f"{path}: {key} must be a dict by clip name.")
    return content


def _clip(path: Path, content: dict[str, Any], name: str) -> Clip:
    def fault(key: str, rule: str) -> InputError:
        return InputError(f"{path}: {key}[{name!r}] must {rule}.")

    actions = content["labels"]
    length, size, by_label = (content[key].get(name) for key in _BY_CLIP)
    size = size.tolist() if isinstance(size, np.ndarray) else size
    if not _is_whole(length, 1):
        raise fault("nframes", f"be a whole number above 0, not {length!r}")
    if not (_is_list(size) and len(size) == 2 and all(_is_whole(side, 1) for side in size)):
        raise fault("resolution", f"be (height, width), not {size!r}")
    if not isinstance(by_label, dict) or not all(_is_whole(at, 0, len(actions)) for at in by_label):
        raise fault("gttubes", f"be a dict by label, from 0 to {len(actions) - 1}")
    if not all(_is_list(tubes) and all(map(_is_tube, tubes)) for tubes in by_label.values()):
        raise fault("gttubes", "hold lists of arrays of `frame x1 y1 x2 y2`, with frames from 1")
    tubes = {actions[at]: by_label[at] for at in sorted(by_label) if by_label[at]}
    return Clip(name, int(length), (int(size[0]), int(size[1])), tubes)


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, uses in Counter(names).items() if uses > 1]


def _is_list(value: object, of: type = object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, of) for each in value)


def _is_whole(value: object, least: int, below: int = 2**31) -> bool:
    return isinstance(value, (int, np.integer)) and least <= int(value) < below


def _is_tube(tube: object) -> bool:
    if not (isinstance(tube, np.ndarray) and tube.shape[1:] == (5,) and tube.dtype.kind in "iuf"):
        return False
    frames = tube[:, 0]
    return bool(np.isfinite(tube).all() and (frames == np.maximum(np.rint(frames), 1)).all())


def load_plain(path: Path) -> object:
    """Unpickle safely. Python 2's strings are read as latin1, which keeps its arrays' bytes."""
    try:
        with path.open("rb") as file:
            return _Unpickler(file, encoding="latin1").load()
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path} cannot be loaded: {error}.") from error


def _dtype(*arguments: Any) -> np.dtype:
    dtype: np.dtype = np.dtype(*arguments)
    if dtype.kind not in "biufSU":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, not of numbers or text")
    return dtype


_NUMPY = {
    # NumPy pickles an empty array, then its contents. The class, which could wrap raw memory,
    # is only ever named, so it is withheld.
    "multiarray._reconstruct": lambda *_: np.empty(0),
    "multiarray.scalar": np.float64().__reduce__()[0],
    "numeric._frombuffer": np.empty(1).__reduce_ex__(5)[0],
}
_ALLOWED = {
    **{f"numpy.{core}.{name}": _NUMPY[name] for core in ("core", "_core") for name in _NUMPY},
    "numpy.ndarray": None,
    "numpy.dtype": _dtype,
    "collections.OrderedDict": OrderedDict,
    # How Python 3 writes bytes for Python 2.
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    "__builtin__.bytes": lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (asked := f"{module}.{name}") not in _ALLOWED:
            raise pickle.UnpicklingError(
                f"it asks for {asked}, and only NumPy arrays and plain containers are allowed"
            )
        return _ALLOWED[asked]
