"""Hands tracks to one frame's groups, by overlap or by distance."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from vidoubt.jit import kernel
from vidoubt.segments.grouping import Groups, Points
from vidoubt.segments.nearest import claim_nearest
from vidoubt.segments.runs import Indices, Runs, intersect
from vidoubt.segments.tracks import Tracks

Flags = NDArray[np.bool_]


class Matching:
    """A one-to-one matching within each class, built up in rounds.

    In a round, the unmatched groups choose among the free tracks, largest group first. Of two
    equally good tracks a group takes the older. A track whose point is NaN sits the round out.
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
