"""Which features a meta model takes, and how a user adds features. It needs no numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vidoubt.arrays import Heatmap, LabelClip, Probs, read_only, to_numpy
from vidoubt.errors import InputError
from vidoubt.segments import names
from vidoubt.segments.table import Segments

FeatureGroups = list[tuple[str, list[str]]]
"""Column names, in named groups. Feature importance is measured for each group."""

GROUPS = ("centre", "P", "N", "kin", "hindsight", "own features")
"""The groups that are not named for a heatmap."""


class FeatureSpec(NamedTuple):
    """How a meta model's inputs were made. It is saved with the model, for `Monitor` to repeat."""

    classes: list[str]
    sizes: list[list[int]]
    """The rows and columns of the frames that the model was fitted on."""
    heatmaps: list[str]
    extended: bool
    horizon: int | None
    """None unless the model takes the columns of `Hindsight`."""
    history: int
    tracker: dict[str, Any]
    own_columns: Sequence[str] = ()
    """The columns that a user's `Features` added."""
    own_config: str = ""
    """That object's config. It is only quoted in messages: a file never chooses code to run."""

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes that a softmax may have."""
        return [(len(self.classes), *size) for size in self.sizes]

    @property
    def feature_groups(self) -> FeatureGroups:
        groups = paper_groups(len(self.classes))
        groups += [(name, names.heatmap_columns(name)) for name in self.heatmaps]
        if self.extended:
            groups += [("N", names.neighbour_columns(len(self.classes))), ("kin", [*names.KIN])]
        if self.horizon:
            groups.append(("hindsight", [*names.HINDSIGHT]))
        if self.own_columns:
            groups.append(("own features", [*self.own_columns]))
        return groups


def paper_groups(classes: int) -> FeatureGroups:
    """The paper's feature set U: all that the softmax alone gives."""
    heatmaps = [(name, names.heatmap_columns(name)) for name in ("S", *names.DISPERSIONS)]
    return [*heatmaps, ("centre", [*names.CENTER]), ("P", names.class_columns(classes))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Frame:
    """What a user's `Features` are given about one frame. It never includes the target.

    Attributes:
        segments: All N segments, with the columns of `measure(..., extended=True)`.
        probs: The (C, H, W) float32 softmax.
        heatmaps: The network's (H, W) maps by name, such as a forecaster's `C1`.
        seen: The (T, H, W) label frames that a forecast was made from, or None.
    """

    segments: Segments
    probs: Probs
    heatmaps: Mapping[str, Heatmap]
    seen: LabelClip | None


class Features(Protocol):
    """A user's own features for each segment.

    The object is called with each frame of a video in turn, and may keep state between them. If
    it has a method `reset()`, that is called before each video and after each gap in one.

    Example:
        >>> class Change:
        ...     "How far the softmax moved since the last frame, inside each segment."
        ...
        ...     def reset(self):
        ...         self.last = None
        ...
        ...     def __call__(self, frame):
        ...         last = frame.probs if self.last is None else self.last
        ...         self.last = frame.probs.copy()
        ...         change = abs(frame.probs - last).sum(axis=0)
        ...         sums = np.bincount(frame.segments.ids.ravel(), change.ravel())
        ...         return {"change": sums / frame.segments.columns["S"]}
        >>> from vidoubt.segments import measure
        >>> own = OwnFeatures(Change())
        >>> for probs in np.array([[[[1, 0]], [[0, 1]]], [[[0.75, 0]], [[0.25, 1]]]]):
        ...     print(own.update(measure(probs), probs).columns["change"])
        [0. 0.]
        [0.5 0. ]
    """

    def __call__(self, frame: Frame) -> Mapping[str, ArrayLike]:
        """Return an (N,) array of finite numbers for each name. Every frame has the same names."""


class OwnFeatures:
    """Runs a user's `Features` on each frame, checks the columns, and adds them to the segments.

    Args:
        features: The user's object.
        columns: The names that it must return. By default, those of the first frame.
    """

    def __init__(self, features: Features, columns: Sequence[str] = ()) -> None:
        if isinstance(features, type) or not callable(features):
            raise InputError(
                f"features must be an object with a method __call__(frame); got {features!r}"
            )
        self._features, self.columns = features, list(columns)
        self.reset()

    def reset(self) -> None:
        if hasattr(self._features, "reset"):
            self._features.reset()

    def update(
        self,
        segments: Segments,
        probs: Probs,
        heatmaps: Mapping[str, Heatmap] | None = None,
        seen: LabelClip | None = None,
    ) -> Segments:
        """Return `segments` with the user's columns, as float32."""
        # The IoU is what the meta model predicts, so no feature may see it.
        shown = {name: read_only(each) for name, each in segments.columns.items() if name != "iou"}
        frame = Frame(
            segments=Segments(segments.ids.copy(), shown),
            probs=read_only(probs, np.float32),
            heatmaps={name: read_only(each, np.float32) for name, each in (heatmaps or {}).items()},
            seen=None if seen is None else read_only(seen, np.uint8),
        )
        added = self._features(frame)
        self._check_names(added, segments)
        checked = {name: _column(name, added[name], len(segments)) for name in self.columns}
        return Segments(segments.ids, segments.columns | checked)

    def _check_names(self, added: Any, segments: Segments) -> None:
        if not (isinstance(added, Mapping) and added and all(isinstance(k, str) for k in added)):
            raise InputError(
                f"features must return a dict from column names to arrays; got {added!r:.80}"
            )
        if taken := added.keys() & {*segments.columns, *names.HINDSIGHT, *names.KEYS, "iou"}:
            raise InputError(f"features returned the column {min(taken)!r}, whose name is taken")
        self.columns = self.columns or list(added)
        if added.keys() != set(self.columns):
            raise InputError(
                f"features returned the columns {list(added)}, where {self.columns} are expected"
            )


def _column(name: str, values: ArrayLike, count: int) -> NDArray[np.float32]:
    column = to_numpy(values)
    if column.shape != (count,) or column.dtype.kind not in "fiub":
        raise InputError(
            f"features: column {name!r} must be {count} numbers, one per segment; "
            f"got {column.dtype} of shape {column.shape}"
        )
    with np.errstate(over="ignore"):
        column = column.astype(np.float32)
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(f"features: column {name!r} holds {column[bad[0]]} for segment {bad[0]}")
    return column
