"""What a reader returns for the feedback imager: camera videos with box tracks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidoubt.arrays import XYXY, RGBImage, to_numpy
from vidoubt.data.records import (
    Video,
    by_split,
    check_class_names,
    check_size,
    checked_videos,
    describe,
)
from vidoubt.errors import InputError

if TYPE_CHECKING:  # Every launch imports this module, and pandas is slow to import.
    import pandas as pd

MODALITIES = ("rgb", "thermal")

TARGET_COLUMNS = {
    "frame": int,
    "track": int,
    "label": int,
    **dict.fromkeys(XYXY, float),
    "ignored": bool,
}
"""The columns of `CameraVideo.targets`."""

NO_CLASS = -1
"""The label of a box that is annotated, but of none of the classes."""

IGNORED, PADDING = -1, -2
"""In training, the labels of a box that is neither object nor background, and of no box at all."""

CameraFrame = Mapping[str, RGBImage]
"""One instant, by modality. The images are registered; a thermal one has three equal channels."""


@dataclass(frozen=True, kw_only=True)
class CameraVideo(Video[CameraFrame]):
    """A `Video` from a camera, with its boxes. Its frames are mostly read in time order.

    A frame is a dict from "rgb" or "thermal" to a uint8 image of shape (rows, columns, 3), or
    (rows, columns) if it is grey. All of a video's images have one size.

    Args:
        fps: Frames a second, from which bit rates follow.
        read_targets: Returns a DataFrame with a row for each box; None if there are no labels.
            The columns are `frame` (as in `numbers`), `track` (the object's id, or -1), `label`
            (an index into the classes), `x1`, `y1`, `x2`, `y2` (pixel edges, within the frame)
            and `ignored` (the box is neither a hit nor a miss).
        read_flow: Returns the dataset's own flow image from a frame to the next, if it has any.
        read_uncut: Returns the boxes as MOT's benchmark has them: not clipped to the frame, and
            with those of no class under label -1. Tracks are then scored against these.
    """

    fps: float
    read_targets: Callable[[], pd.DataFrame] | None = None
    read_flow: Callable[[int], RGBImage] | None = None
    read_uncut: Callable[[], pd.DataFrame] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.fps, Real) and 0 < float(self.fps) < np.inf):
            raise InputError(f"Video {self.name}: fps must be above 0, not {self.fps!r}.")
        if not (self.read_targets is None or callable(self.read_targets)):
            raise InputError(
                f"Video {self.name}: read_targets must be a function that returns the boxes. "
                "For a DataFrame, pass boxes.copy."
            )

    @cached_property
    def targets(self) -> pd.DataFrame | None:
        """The boxes, which may include frames beyond `numbers`."""
        return self.read_targets() if self.read_targets else None

    @cached_property
    def track_targets(self) -> pd.DataFrame | None:
        """The boxes that tracks are scored against."""
        return self.read_uncut() if self.read_uncut else self.targets

    def flows(self, numbers: Sequence[int]) -> Iterator[RGBImage | None]:
        """Yield the stored flow that leads to each of consecutive frames, or None."""
        read = self.read_flow
        for earlier, later in zip([numbers[0], *numbers], numbers, strict=False):
            yield read(earlier) if read and earlier != later else None


@dataclass(frozen=True, kw_only=True)
class CameraSet:
    """Camera videos, on which a detector is trained and the closed loop is run.

    Args:
        classes: The names of 1 to 255 classes.
        modalities: Those that every frame has: "rgb", "thermal" or both.
        videos: A list of `CameraVideo` for each of "train", "validation" and "held_out".
        files: All that the reader reads. The cache goes by these, or else by every frame.
        is_generated: The videos are independent by construction, so no copies are looked for.

    >>> import pandas as pd
    >>> images = np.zeros((3, 48, 64, 3), np.uint8)
    >>> boxes = pd.DataFrame(
    ...     dict(frame=[0, 1, 2], track=1, label=0, x1=4, y1=8, x2=20, y2=40, ignored=False)
    ... )
    >>> frames = [{"rgb": image} for image in images]
    >>> video = CameraVideo("yard", range(3), frames.__getitem__, fps=25, read_targets=boxes.copy)
    >>> videos = {"train": [], "validation": [], "held_out": [video]}
    >>> dataset = CameraSet(classes=["person"], modalities=["rgb"], videos=videos)
    >>> dataset.videos["held_out"][0].targets.shape
    (3, 8)
    """

    classes: Sequence[str]
    modalities: Sequence[str]
    videos: Mapping[str, Sequence[CameraVideo]]
    files: Sequence[Path] = ()
    is_generated: bool = False

    def __post_init__(self) -> None:
        check_class_names(self, least=1)
        if not self.modalities or not set(self.modalities) <= set(MODALITIES):
            raise InputError(
                f"CameraSet.modalities must list rgb, thermal or both, not {self.modalities!r}."
            )
        modalities = tuple(name for name in MODALITIES if name in self.modalities)
        check = partial(_checked_frame, modalities=modalities)
        videos = {}
        for split, given in by_split(self).items():
            checked = checked_videos(given, CameraVideo, check, f"CameraSet.videos[{split!r}]")
            videos[split] = [_with_checked_targets(video, len(self.classes)) for video in checked]
        object.__setattr__(self, "modalities", modalities)
        object.__setattr__(self, "videos", videos)


def _checked_frame(
    frame: Any, source: str, *, modalities: Sequence[str]
) -> tuple[CameraFrame, tuple[int, ...]]:
    if not isinstance(frame, Mapping) or not set(modalities) <= set(frame):
        found = f"one of {list(frame)}" if isinstance(frame, Mapping) else describe(frame)
        raise InputError(f"{source} must be a dict with images for {[*modalities]}, not {found}.")
    images = {name: _checked_image(frame[name], f"{source}: {name}") for name in modalities}
    size = images[modalities[0]].shape[:2]
    for name, image in images.items():
        check_size(image.shape[:2], f"{source}: {name}", size, modalities[0])
    return images, size


def _checked_image(given: Any, source: str) -> RGBImage:
    image = to_numpy(given)
    if image.ndim == 2:
        image = np.dstack([image] * 3)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        raise InputError(
            f"{source} must be uint8, from 0 to 255, of shape (rows, columns, 3) or "
            f"(rows, columns), not {describe(given)}."
        )
    return np.ascontiguousarray(image)


def _with_checked_targets(video: CameraVideo, classes: int) -> CameraVideo:
    if (read := video.read_targets) is None:
        return video
    if isinstance(read, partial) and read.func is _checked_targets:
        (read,) = read.args
    check = partial(_checked_targets, read, source=f"Video {video.name}", classes=classes)
    return replace(video, read_targets=check)


def _checked_targets(read: Callable[[], Any], *, source: str, classes: int) -> pd.DataFrame:
    """Just the `TARGET_COLUMNS`, with their types, in time order."""
    table, columns = read(), list(TARGET_COLUMNS)
    if missing := [name for name in columns if name not in getattr(table, "columns", ())]:
        raise InputError(
            f"{source}: the targets have no column {', '.join(missing)}. read_targets must return "
            f"a DataFrame with {', '.join(columns)}."
        )
    try:
        table = table[columns].astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: the targets must all be numbers: {error}.") from error
    rules = {
        "finite values": np.isfinite(table).all(axis=1),
        "a whole frame and track": (table[["frame", "track"]] % 1 == 0).all(axis=1),
        f"a label from 0 to {classes - 1}": table["label"].isin(range(classes)),
        "x1 < x2 and y1 < y2": (table["x1"] < table["x2"]) & (table["y1"] < table["y2"]),
    }
    for rule, holds in rules.items():
        if not holds.all():
            box = ", ".join(f"{name}={x:g}" for name, x in table[~holds].iloc[0].items())
            raise InputError(f"{source}: each target must have {rule}, but one has {box}.")
    return table.astype(TARGET_COLUMNS).sort_values("frame", kind="stable", ignore_index=True)
