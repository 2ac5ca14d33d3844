"""The paper's five-step segment tracker."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from vidoubt.errors import InputError
from vidoubt.segments.grouping import Groups, group_segments
from vidoubt.segments.matching import Matching
from vidoubt.segments.runs import Indices
from vidoubt.segments.table import Segments
from vidoubt.segments.tracks import Tracks

_PAPER_DIAGONAL = math.hypot(256, 512)


class SegmentTracker:
    """Gives an object's segments the same id in every frame of one unbroken run of frames.

    Distances are in pixels at 256x512, and are scaled by the diagonal for other sizes.

    Args:
        c_near: Segments of a class whose pixels come nearer than this form one group.
        c_over: The share of a group that a track must cover to match it by overlap.
        c_dist: How near a group must be to where a track's last step leads.
        c_lin: How near a group must be to where the line through a track's centres leads.
        lr: The frames that this line spans, and the frames that a track may be missing.
        track_all: Also track the segments that have no interior.
    """

    def __init__(
        self,
        *,
        c_near: float = 10,
        c_over: float = 0.35,
        c_dist: float = 100,
        c_lin: float = 50,
        lr: int = 5,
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
        """Take the next frame, and return each row's track id, or -1 where it is not tracked."""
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
