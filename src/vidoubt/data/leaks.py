"""Keep identical and neighbouring frames on one side of every split, whatever their names."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse.csgraph import dijkstra

from vidoubt.data.neighbours import (
    Pairs,
    Sketch,
    as_graph,
    chain_order,
    find_copies,
    find_neighbours,
    first_connected,
)
from vidoubt.data.records import SPLITS, Dropped, Video, without
from vidoubt.errors import Problems

log = logging.getLogger(__name__)

GAP = 10
"""How many frames are left out of a split where it borders on a later one."""
_MIN_GAP = 5
"""The least gap between videos of different names. Stretches of one video may have less."""
_NAMES_SHOWN = 3
_IF_ALIKE = "If they only look alike, set compare_frames=false."


class Content:
    """Which frames of a dataset repeat or follow each other. Refuses videos that are copies.

    `sketches` has one for each frame of the `videos`, which are by split in the order of `SPLITS`.
    """

    def __init__(
        self, videos: Mapping[str, Sequence[Video[Any]]], sketches: Iterable[Sketch]
    ) -> None:
        self._splits = [split for split, each in videos.items() for _ in each]
        self._videos = [video for each in videos.values() for video in each]
        lengths = [len(video.numbers) for video in self._videos]
        self._starts = np.cumsum([0, *lengths])
        self._video = np.repeat(np.arange(len(lengths)), lengths)
        self._vectors, self._checksums = map(np.array, zip(*sketches, strict=True))
        vectors = np.split(self._vectors, self._starts[1:-1])
        _refuse(self._copies(find_copies(vectors)))
        found = find_neighbours(vectors, [video.is_stills for video in self._videos])
        twins, lone_stills = self._identical_frames()
        overlaps = np.vstack([found.overlaps, self._video[twins]])
        _refuse(self._overlaps(overlaps, found.is_unordered))
        self._links = np.vstack([found.links, twins, lone_stills, *self._borders()])
        self._is_shuffled = found.is_shuffled

    def places(self, split: str = "held_out") -> pd.DataFrame:
        """A row for each frame of `split`: its `video`, `frame`, `unit` and `position` in time.

        A unit is the videos that belong together, named for the first. Positions count through
        the units, along the order that the content shows. Identical frames have the same one.
        """
        sources = np.array([video.cut_from or video.name for video in self._videos])
        unit = self._units(sources)
        is_chosen = np.array(self._splits) == split
        if split == "held_out":
            self._warn_of_guesses(sources, unit, is_chosen)
        places = pd.DataFrame(
            {
                "video": np.array([video.name for video in self._videos])[self._video],
                "frame": [number for video in self._videos for number in video.numbers],
                "unit": sources[self._video],
                "position": self._positions(unit[self._video]),
            }
        )
        kept = is_chosen[self._video]
        places = places[kept]
        # Neither a name nor a position then depends on which other splits were looked at.
        return places.assign(
            unit=places["unit"].groupby(unit[self._video][kept]).transform("first"),
            position=places["position"] - places["position"].min(),
        )

    def bordering_frames(self, least_run: int = 1) -> Dropped:
        """The frames of each split that lie within the gap of a later split's.

        The gap shrinks until the split keeps half of its frames, and `least_run` in a row.
        """
        rank = np.array([SPLITS.index(split) for split in self._splits])[self._video]
        graph, dropped = as_graph(self._links, len(rank)), {}
        for own in np.unique(rank)[:-1]:
            distance, _, nearest = dijkstra(
                graph,
                directed=False,
                indices=np.flatnonzero(rank > own),
                unweighted=True,
                limit=GAP,
                min_only=True,
                return_predecessors=True,
            )
            if len(near := np.flatnonzero((rank == own) & (distance <= GAP))):
                gap, dropped[SPLITS[own]] = self._widest_gap(SPLITS[own], distance, least_run)
                if gap < _MIN_GAP:
                    _refuse(self._interleaved(self._video[np.column_stack([near, nearest[near]])]))
                _log_gap(SPLITS[own], gap, dropped[SPLITS[own]])
        return dropped

    def _units(self, sources: NDArray[np.str_]) -> NDArray[np.intp]:
        """For each video, the first that a chain of links and common `sources` leads to."""
        _, namesakes, source = np.unique(sources, return_index=True, return_inverse=True)
        kin = np.column_stack([np.arange(len(sources)), namesakes[source]])
        return first_connected(np.vstack([kin, self._video[self._links]]), len(sources))

    def _positions(self, unit: NDArray[np.intp]) -> pd.Series:
        frames = pd.DataFrame({"unit": unit, "checksum": self._checksums})
        frames["order"] = chain_order(self._links, len(frames))
        first_seen = frames.groupby(["unit", "checksum"])["order"].transform("min")
        # Blank frames are identical without showing the same moment.
        frames["order"] = first_seen.where(self._vectors.any(axis=1), frames["order"])
        return frames.groupby(["unit", "order"]).ngroup()

    def _warn_of_guesses(
        self, sources: NDArray[np.str_], unit: NDArray[np.intp], is_chosen: NDArray[np.bool_]
    ) -> None:
        """Warn where the content overrules the names, since a neighbour may have been missed."""
        units = pd.Series(sources[is_chosen]).groupby(unit[is_chosen]).unique()
        if joined := [names for names in units if len(names) > 1]:
            log.warning(
                f"{sum(map(len, joined))} held-out videos overlap or continue each other, such as "
                f"{_some(joined[0])}. They count as {len(joined)}. Some joints may go unseen, so "
                "better give each video whole."
            )
        if len(shuffled := sources[is_chosen & self._is_shuffled]):
            log.warning(
                f"The frames of {_some(shuffled)} are not in time order. The splits follow the "
                "order that their content suggests, which may miss some neighbours, and tracks "
                "mean nothing. Better number them in time order, with a folder for each video."
            )

    def _widest_gap(
        self, split: str, distance: NDArray[np.floating], least_run: int
    ) -> tuple[int, list[list[int]]]:
        """The widest gap that the split can afford, and the frames dropped from each video."""
        own = [index for index, each in enumerate(self._splits) if each == split]
        videos, distances = [self._videos[i] for i in own], np.split(distance, self._starts[1:-1])
        for gap in range(GAP, 0, -1):
            dropped = [np.array(self._videos[i].numbers)[distances[i] <= gap].tolist() for i in own]
            runs = [len(run) for each in without(videos, dropped) for run in each.runs()]
            if sum(runs) >= sum(map(len, dropped)) and max(runs, default=0) >= least_run:
                return gap, dropped
        return 0, []

    def _identical_frames(self) -> tuple[Pairs, Pairs]:
        """Pairs of identical frames: of videos that share several, and of single stills."""
        frames = pd.DataFrame({"video": self._video, "checksum": self._checksums})
        frames = frames[self._vectors.any(axis=1)].drop_duplicates().reset_index(names="frame")
        first = frames.groupby("checksum").transform("first")
        shared = frames.groupby([first["video"], "video"])["frame"].transform("size")
        pairs = np.column_stack([first["frame"], frames["frame"]])
        is_twin = first["video"] != frames["video"]
        is_still = np.array([video.is_stills for video in self._videos])[self._video[pairs]]
        return pairs[is_twin & (shared > 1)], pairs[is_twin & (shared == 1) & is_still.any(axis=1)]

    def _borders(self) -> Iterable[Pairs]:
        """The links from one stretch of a video to the next, which need no look at the frames."""
        names = pd.Series([video.name for video in self._videos])
        for namesakes in names.groupby(names).indices.values():
            for first, second in combinations(namesakes, 2):
                before, after = (self._videos[index].numbers for index in (first, second))
                joined = replace(self._videos[first], numbers=[*before[-3:], *after[:3]])
                if self._are_stretches(first, second) and len(joined.runs()) == 1:
                    yield np.array([[self._starts[first + 1] - 1, self._starts[second]]])

    def _are_stretches(self, first: int, second: int) -> bool:
        earlier, later = (self._videos[index] for index in sorted([first, second]))
        return earlier.name == later.name and earlier.numbers[-1] < later.numbers[0]

    def _copies(self, copies: Iterable[tuple[int, int]]) -> Iterator[str]:
        for pair in copies:
            first, second = sorted(pair)
            sources = {self._videos[index].cut_from for index in pair}
            # Overlaps among the clips of one video are meant, and judged by their splits.
            if not (self._are_stretches(*pair) or (len(sources) == 1 and None not in sources)):
                yield (
                    f"{self._title(second)} is a copy of {self._title(first)}. Scores on frames "
                    "that count twice, or that were trained on, mislead. Remove one of the two. "
                    + _IF_ALIKE
                )

    def _overlaps(self, overlaps: Pairs, is_unordered: NDArray[np.bool_]) -> Iterator[str]:
        for first, second in np.unique(np.sort(overlaps), axis=0).tolist():
            if self._splits[first] == self._splits[second]:
                continue
            shared = f"{self._title(second)} shows the same moments as {self._title(first)}"
            if is_unordered[first] or is_unordered[second]:
                yield (
                    f"{shared}, as their frames are not numbered in time order. Number them so, "
                    "with a folder for each video."
                )
            elif not self._are_stretches(first, second):
                yield (
                    f"{shared}, so scores there would flatter the network. Remove one of the two, "
                    f"or give both one split. {_IF_ALIKE}"
                )

    def _interleaved(self, pairs: Pairs) -> Iterator[str]:
        for first, second in pairs.tolist():
            if self._videos[first].name != self._videos[second].name:
                yield (
                    f"{self._title(first)} and {self._title(second)} are cut from one video, and "
                    f"too few {self._splits[first]} frames would be left beside a gap of "
                    f"{_MIN_GAP}. Join the clips into their videos, or give more videos."
                )

    def _title(self, index: int) -> str:
        return f"{self._videos[index].name} ({self._splits[index]})"


def _refuse(faults: Iterable[str]) -> None:
    if messages := list(dict.fromkeys(faults)):
        raise Problems(messages)


def _log_gap(split: str, gap: int, dropped: Sequence[Sequence[int]]) -> None:
    if gap:
        count = sum(map(len, dropped))
        log.info(f"Leaving out {count} {split} frames, for a gap of {gap} to the next split's.")
    else:
        log.warning(f"The {split} frames are too few to leave a gap to the next split's.")


def _some(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def with_places(frames: pd.DataFrame, places: pd.DataFrame) -> pd.DataFrame:
    """`frames`, in their order, with the `unit` and `position` that `Content.places` gives them."""
    keys = ["video", "frame"]
    own = frames.drop(columns=["unit", "position"], errors="ignore")
    return own.merge(places.drop_duplicates(keys), how="left", on=keys)
