"""What the tracker remembers of each track, and where it expects the track next."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from vidoubt.segments.grouping import Groups, Points
from vidoubt.segments.runs import Indices, Runs


@dataclass(frozen=True)
class Tracks:
    """The live tracks. Those of the last frame come first, in the order of its groups."""

    id: NDArray[np.int64]
    label: Indices
    missed: Indices
    """Frames since the track was last seen; 0 if it was in the last frame."""
    trail: Annotated[NDArray[np.float64], "age track row|col"]
    """The centre when last seen and in the frames before that; NaN where the track was absent."""
    runs: Runs
    """The tracks' pixels in the last frame."""
    of_run: Indices

    @classmethod
    def none(cls, depth: int) -> Tracks:
        empty = np.empty(0, np.intp)
        return cls(empty, empty, empty, np.empty((depth, 0, 2)), Runs(empty, empty, empty), empty)

    def __len__(self) -> int:
        return len(self.id)

    def velocity(self) -> Points:
        """The step between the last two frames; NaN unless the track was in both."""
        return np.where(self.missed[:, None] == 0, self.trail[0] - self.trail[1], np.nan)

    def extrapolate(self, window: int) -> Points:
        """The centre now, by a least-squares line through the trail; NaN without two points."""
        trail = self.trail[:window]
        seen = ~np.isnan(trail[..., :1])
        centers = np.where(seen, trail, 0)
        age = np.arange(len(trail))[:, None, None]
        points = seen.sum(axis=0)
        mean_age = (age * seen).sum(axis=0) / points
        spread = (age - mean_age) * seen
        with np.errstate(invalid="ignore"):
            slope = (spread * centers).sum(axis=0) / (spread**2).sum(axis=0)
        return centers.sum(axis=0) / points - slope * (mean_age + self.missed[:, None] + 1)

    def advance(
        self, groups: Groups, ids: NDArray[np.int64], track_of: Indices, patience: int
    ) -> Tracks:
        """The tracks after a frame in which each group took `track_of` (-1: none) and `ids`."""
        depth = len(self.trail)
        trail = np.full((depth, len(groups), 2), np.nan)
        trail[0] = groups.center
        matched = np.flatnonzero(track_of >= 0)
        for gap in range(1, depth):
            group = matched[self.missed[track_of[matched]] == gap - 1]
            trail[gap:, group] = self.trail[:-gap, track_of[group]]

        has_line = ~np.isnan(self.trail[1:, :, 0]).all(axis=0)
        revivable = has_line & (self.missed < patience)
        revivable[track_of[matched]] = False
        lost = np.flatnonzero(revivable)
        return Tracks(
            id=np.concatenate([ids, self.id[lost]]),
            label=np.concatenate([groups.label, self.label[lost]]),
            missed=np.concatenate([np.zeros(len(groups), np.intp), self.missed[lost] + 1]),
            trail=np.concatenate([trail, self.trail.take(lost, axis=1)], axis=1),
            runs=groups.runs,
            of_run=groups.of_run,
        )
