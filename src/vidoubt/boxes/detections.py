"""The container for one frame's detections."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vidoubt.arrays import XYXY
from vidoubt.boxes.geometry import Boxes

VARIANCES = ["var_x", "var_y", "var_w", "var_h"]
SUPPORT = ["candidates", "votes", "agreement"]


@dataclass(frozen=True, kw_only=True)
class Found:
    """Columns with a row for each thing that a detector found."""

    labels: NDArray[np.int64]
    scores: NDArray[np.float64]
    entropy: NDArray[np.float64]
    """Of the mean softmax, background included, in nats: the label uncertainty."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of at least one part, in order."""
        return cls(
            **{name: np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])}
        )


@dataclass(frozen=True, kw_only=True)
class Detections(Found):
    boxes: Boxes
    variance: Annotated[NDArray[np.float64], "box xywh"]
    """Of the centre, width and height, in square pixels: the location uncertainty."""
    information: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """The entropy less each trial's own: the share that sampling brings."""
    support: Annotated[NDArray[np.float64], "box SUPPORT"] = field(
        default_factory=lambda: np.empty((0, len(SUPPORT)))
    )
    """What the candidates around it said before they were suppressed."""
    quality: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """The learned probability that it is true."""

    def __post_init__(self) -> None:
        """Columns that were not given are NaN."""
        for name, column in vars(self).items():
            if len(self) and not len(column):
                object.__setattr__(self, name, np.full((len(self), *column.shape[1:]), np.nan))


class Observation(NamedTuple):
    """What a detector makes of one picture."""

    plain: Detections
    """From one pass without dropout: what the host is scored on."""
    sampled: Detections
    """With their uncertainty: what steers the sensor."""


def detection_table(frames: Sequence[Detections], start: int = 0) -> pd.DataFrame:
    """A row for each detection of at least one frame. `time` counts frames from `start`."""
    joined = Detections.joined(frames)
    return pd.DataFrame(
        {
            "time": start + np.repeat(np.arange(len(frames)), list(map(len, frames))),
            "label": joined.labels,
            "score": joined.scores,
            **dict(zip(XYXY, joined.boxes.T, strict=True)),
            "entropy": joined.entropy,
            "information": joined.information,
            "quality": joined.quality,
            **dict(zip(VARIANCES, joined.variance.T, strict=True)),
        }
    )
