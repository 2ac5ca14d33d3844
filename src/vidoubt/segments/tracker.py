"""The paper's five-step segment tracker."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from vidoubt.bounds import Count, NonNegative
from vidoubt.errors import InputError
from vidoubt.jit import kernel
from vidoubt.segments.grouping import Groups, Points, claim_nearest, group_segments
from vidoubt.segments.runs import Indices, Runs, intersect
from vidoubt.segments.table import Segments

Flags = NDArray[np.bool_]

_PAPER_DIAGONAL = math.hypot(256, 512)


class SegmentTracker:
    """Tracks segments through a video: an object's segments get the same id in every frame.

    Distances are in pixels at 256x512, and are scaled by the diagonal for other sizes.

    Args:
        c_near: Segments of a class whose pixels come nearer than this form one group.
        c_over: The share of a group that a track must cover to match it by overlap.
        c_dist: How near a group must be to where a track's last step leads.
        c_lin: How near a group must be to where the line through a track's centres leads.
        lr: The frames that this line spans, and the frames that a track may be missing.
        track_all: Also track the segments that have no interior.

    Example:
        >>> from vidoubt.segments import measure
        >>> tracker = SegmentTracker()
        >>> for left in (4, 6):
        ...     car = np.zeros((16, 32))
        ...     car[4:10, left : left + 8] = 1
        ...     print(tracker.update(measure(np.stack([1 - car, car]))))
        [0 1]
        [0 1]
    """

    def __init__(
        self,
        *,
        c_near: NonNegative = 10,
        c_over: Annotated[float, Interval(gt=0, le=1)] = 0.35,
        c_dist: NonNegative = 100,
        c_lin: NonNegative = 50,
        lr: Count = 5,
        track_all: bool = False,
    ) -> None:
        for name, distance in {"c_near": c_near, "c_dist": c_dist, "c_lin": c_lin}.items():
            if not (_is_number(distance) and distance >= 0):
                raise InputError(f"{name} must be a distance of 0 or more; got {distance!r}")
        if not (_is_number(c_over) and 0 < c_over <= 1):
            raise InputError(f"c_over must be above 0 and at most 1; got {c_over!r}")
        if not (_is_number(lr, Integral) and lr >= 1):
            raise InputError(f"lr must be a whole number of frames, 1 or more; got {lr!r}")
        if not isinstance(track_all, bool | np.bool_):
            raise InputError(f"track_all must be true or false; got {track_all!r}")
        self._c_near, self._c_dist, self._c_lin = float(c_near), float(c_dist), float(c_lin)
        self._c_over, self._lr, self._track_all = c_over, int(lr), track_all
        self._next_id = 0
        self.reset()

    def reset(self) -> None:
        """Forget all tracks, at the end of a video or a gap in it. Ids are not reused."""
        self._tracks = Tracks.none(depth=max(self._lr, 2))
        self._size: tuple[int, ...] | None = None

    def update(self, segments: Segments) -> NDArray[np.int64]:
        """Take the next frame's N segments. Returns (N,) track ids, with -1 for the untracked."""
        size = segments.ids.shape
        if self._size not in (None, size):
            raise InputError(
                f"the frame size changed from {self._size} to {size}; call reset() between videos"
            )
        self._size = size
        scale = math.hypot(*size) / _PAPER_DIAGONAL

        tracked = np.flatnonzero((segments.columns["S_in"] > 0) | self._track_all)
        groups = group_segments(segments, tracked, self._c_near * scale)  # Step 1.
        track_of = self._match(groups, scale, width=size[1])
        ids = self._assign_ids(track_of)
        self._tracks = self._tracks.advance(groups, ids, track_of, patience=self._lr)
        return np.append(ids, -1)[groups.of_segment]

    def _match(self, groups: Groups, scale: float, width: int) -> Indices:
        tracks = self._tracks
        matching = Matching(groups, tracks, width)
        velocity = tracks.velocity()
        standstill = np.where(tracks.missed[:, None] == 0, np.zeros(2), np.nan)
        last_step = np.where(np.isnan(velocity), standstill, velocity)
        # Step 2: where the last step leads.
        matching.by_overlap(velocity, lambda overlap: overlap > self._c_over)
        matching.by_distance(tracks.trail[0] + last_step, self._c_dist * scale)
        # Step 3: where the track was.
        matching.by_overlap(standstill, lambda overlap: overlap >= self._c_over)
        # Step 4: where its line leads, even if it has been missing.
        matching.by_distance(tracks.extrapolate(self._lr), self._c_lin * scale)
        return matching.track_of

    def _assign_ids(self, track_of: Indices) -> NDArray[np.int64]:
        """Step 5: a group that found no track starts one."""
        new = track_of < 0
        ids = self._next_id + np.cumsum(new) - 1
        ids[~new] = self._tracks.id[track_of[~new]]
        self._next_id += int(new.sum())
        return ids


def _is_number(value: object, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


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
        """Predict the centre by linear regression on the trail; NaN without two points."""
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
        """Move on by a frame, whose groups matched the tracks `track_of` (or -1) and got `ids`."""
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


class Matching:
    """A one-to-one matching within each class, built up in rounds.

    In a round, the unmatched groups choose among the free tracks, largest group first. Of two
    equally good tracks a group takes the older. A track whose point is NaN is skipped.
    """

    def __init__(self, groups: Groups, tracks: Tracks, width: int) -> None:
        self._groups, self._tracks, self._width = groups, tracks, width
        self._free = np.ones(len(tracks), bool)
        self.track_of = np.full(len(groups), -1)
        """Each group's place in `tracks`, or -1."""

    def by_overlap(self, shift: Points, is_enough: Callable[[NDArray], Flags]) -> None:
        """Match by the share of a group that a track's last pixels cover when moved by `shift`."""
        groups, tracks = self._groups, self._tracks
        sources = np.flatnonzero(self._candidates(shift)[tracks.of_run])
        targets = np.flatnonzero(self.track_of[groups.of_run] < 0)
        track = tracks.of_run[sources]
        row, start, stop = tracks.runs.take(sources)
        down, right = np.rint(np.nan_to_num(shift)).astype(np.intp).T
        moved = Runs(row + down[track], start + right[track], stop + right[track])

        source, target, pixels = intersect(moved, groups.runs.take(targets), self._width)
        track, group = track[source], groups.of_run[targets[target]]
        alike = tracks.label[track] == groups.label[group]
        pairs, pair = np.unique((group * len(tracks) + track)[alike], return_inverse=True)
        group, track = np.divmod(pairs, len(tracks))
        overlap = np.bincount(pair, pixels[alike]) / groups.size[group]

        order = np.lexsort((tracks.id[track], -overlap, group))
        order = order[is_enough(overlap[order])]
        _take_in_order(group[order], track[order], self.track_of, self._free)

    def by_distance(self, expected: Points, limit: float) -> None:
        """Match each group to the nearest `expected` centre, if it is nearer than `limit`."""
        groups, tracks = self._groups, self._tracks
        track = np.flatnonzero(self._candidates(expected))
        group = np.flatnonzero(self.track_of < 0)
        if not (len(track) and len(group)):
            return
        track = track[np.argsort(tracks.id[track])]
        choice = claim_nearest(
            groups.center[group], groups.label[group], expected[track], tracks.label[track], limit
        )
        found = choice >= 0
        self.track_of[group[found]] = track[choice[found]]
        self._free[track[choice[found]]] = False

    def _candidates(self, points: Points) -> Flags:
        return self._free & ~np.isnan(points[:, 0])


@kernel
def _take_in_order(group: Indices, track: Indices, track_of: Indices, free: Flags) -> None:
    for i in range(len(group)):
        if track_of[group[i]] < 0 and free[track[i]]:
            track_of[group[i]] = track[i]
            free[track[i]] = False
