"""The records of camera video with box tracks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from vidoubt.arrays import Picture
from vidoubt.data.records import Video

MODALITIES = ("rgb", "thermal")

Shot = Mapping[str, Picture]
"""One instant, by modality. The pictures are registered; a thermal one has three equal channels."""


@dataclass(frozen=True, kw_only=True)
class Recording(Video[Shot]):
    """All frames have one size. Reading them in time order is the fast way."""

    fps: float
    truth: pd.DataFrame | None
    """A row for each box: `frame`, `track`, `label` (an index into the classes), `x1`, `y1`, `x2`,
    `y2` (pixel edges, within the frame) and `ignored` (a box that is neither a hit nor a miss).
    It may reach beyond `numbers`. None where the video has no labels."""


@dataclass(frozen=True, kw_only=True)
class Footage:
    classes: Sequence[str]
    modalities: Sequence[str]
    """Those of every shot, in the order of `MODALITIES`."""
    videos: Mapping[str, Sequence[Recording]]
    """By role. Every role has an entry, which may be empty."""
    files: Sequence[Path] = ()
