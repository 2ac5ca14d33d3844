"""A frame's detections with their uncertainty, as columns and as a table."""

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
class Columns:
    """Arrays with a row for each detected object, which are indexed and joined together."""

    labels: NDArray[np.int64]
    scores: NDArray[np.float64]
    entropy: NDArray[np.float64]

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            column = np.asarray(given, np.int64 if name == "labels" else np.float64)
            if len(self) and not len(column):
                column = np.full((len(self), *column.shape[1:]), np.nan)
            object.__setattr__(self, name, column)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the rows of one or more parts."""
        return cls(
            **{name: np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])}
        )


@dataclass(frozen=True, kw_only=True)
class Detections(Columns):
    """The N detections of one frame. Index it with a mask or with row numbers.

    Attributes:
        boxes: (N, 4), as `x1 y1 x2 y2` in pixels.
        labels: (N,), indices into the detector's classes, which leave out the background.
        scores: (N,), the mean probability of that class.
        entropy: (N,), of the mean softmax with the background, in nats: the label uncertainty.
        variance: (N, 4), of the centre, width and height, in square pixels.
        information: (N,), the mutual information: the epistemic part of the entropy.
        support: (N, 3), the count, total score and mean IoU of the candidates near it before NMS.
        quality: (N,), the learned probability that it is a true positive.

    The last three are NaN unless they are given.

    >>> found = Detections(
    ...     boxes=[[0, 0, 10, 10], [5, 5, 30, 30]],
    ...     labels=[0, 1],
    ...     scores=[0.9, 0.2],
    ...     entropy=[0.3, 0.7],
    ...     variance=np.zeros((2, 4)),
    ... )
    >>> found[found.scores > 0.5].boxes
    array([[ 0.,  0., 10., 10.]])
    """

    boxes: Boxes
    variance: Annotated[NDArray[np.float64], "box xywh"]
    information: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    support: Annotated[NDArray[np.float64], "box SUPPORT"] = field(
        default_factory=lambda: np.empty((0, len(SUPPORT)))
    )
    quality: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))


class Observation(NamedTuple):
    """A detector's output for one image."""

    plain: Detections
    """From one pass without dropout. The host is scored on these."""
    sampled: Detections
    """With their uncertainty. These steer the sensor."""


def detection_table(frames: Sequence[Detections], start: int = 0) -> pd.DataFrame:
    """Make one table of one or more frames' detections. `time` counts the frames from `start`."""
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
