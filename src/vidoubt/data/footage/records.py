"""The records of camera video with box tracks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import XYXY, RGBImage
from vidoubt.data.records import Video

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

Stored = Annotated[NDArray[np.integer], "row col [rgb]"]
"""A frame as its file has it: colour in 8 bits, or grey with more."""

CameraFrame = Mapping[str, RGBImage]
"""One instant, by modality. The pictures are registered; a thermal one has three equal channels."""


@dataclass(frozen=True, kw_only=True)
class CameraVideo(Video[CameraFrame]):
    """All frames have one size. Reading them in time order is the fast way."""

    fps: float
    read_targets: Callable[[], pd.DataFrame] | None
    """None where the video has no labels."""
    read_flow: Callable[[int], RGBImage] | None = None
    """The data set's own picture of the motion from a frame to the next, where it has any."""
    read_uncut: Callable[[], pd.DataFrame] | None = None
    """`truth` as MOT's benchmark has it: not clipped to the frame, and with boxes of `NO_CLASS`."""

    @cached_property
    def targets(self) -> pd.DataFrame | None:
        """A row for each box, perhaps beyond `numbers`.

        The columns are `frame`, `track`, `label` (an index into the classes), `x1`, `y1`, `x2`,
        `y2` (pixel edges, within the frame) and `ignored` (neither a hit nor a miss).
        """
        return self.read_targets() if self.read_targets else None

    @cached_property
    def track_targets(self) -> pd.DataFrame | None:
        """What tracks are scored against."""
        return self.read_uncut() if self.read_uncut else self.targets

    def flows(self, numbers: Sequence[int]) -> Iterator[RGBImage | None]:
        """The stored motion that led to each of a run's frames, where there is any."""
        read = self.read_flow
        for earlier, later in zip([numbers[0], *numbers], numbers, strict=False):
            yield read(earlier) if read and earlier != later else None


@dataclass(frozen=True, kw_only=True)
class CameraSet:
    classes: Sequence[str]
    modalities: Sequence[str]
    """Those of every shot, in the order of `MODALITIES`."""
    videos: Mapping[str, Sequence[CameraVideo]]
    """By role. Every role has an entry, which may be empty."""
    files: Sequence[Path] = ()
    is_generated: bool = False
    """Each video is a scene of its own, so none is drawn just to be compared with the others."""
