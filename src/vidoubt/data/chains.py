"""Frames as a graph, whose links join those that are next to each other in time."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

Pairs = NDArray[np.intp]
"""Two indices a row."""

_LONG_CHAIN = 15  # frames
_END = 6
"""The links from a frame within which a chain may end, for that frame to count as its end."""
_MOST_AT_AN_END = 10
"""The frames within `_END` links. In the middle of a chain there are 13, and at its tip 7."""


def as_graph(links: Pairs, nodes: int) -> coo_array:
    return coo_array((np.ones(len(links)), tuple(links.T)), shape=(nodes, nodes))


def first_connected(links: Pairs, nodes: int) -> NDArray[np.intp]:
    """For each node, the first that it is connected to."""
    _, component = connected_components(as_graph(links, nodes), directed=False)
    return np.unique(component, return_index=True)[1][component]


def chain_order(links: Pairs, frames: int) -> NDArray[np.intp]:
    """Each frame's rank, when every connected set of frames is walked from one end to the other."""
    graph, first = as_graph(links, frames), first_connected(links, frames)
    ends = np.unique(first)
    # The frame furthest from any other is an end. Going there and back keeps a video's direction.
    for _ in range(3):
        steps = dijkstra(graph, directed=False, indices=ends, unweighted=True, min_only=True)
        ends = pd.Series(steps).groupby(first).idxmax().to_numpy()
    return np.lexsort([steps, first]).argsort()


def grow_chains(nearest_first: Pairs) -> Pairs:
    """The pairs of a minimum spanning forest, in which long chains meet only at their ends.

    Two that met in the middle would be walked side by side, which tears both apart.
    """
    frames = np.unique(nearest_first).tolist()
    chains, links = DisjointSet(frames), []
    linked: dict[int, list[int]] = {frame: [] for frame in frames}

    def is_end(frame: int) -> bool:
        near = {frame}
        for _ in range(_END):
            near.update([other for each in near for other in linked[each]])
        return len(near) <= _MOST_AT_AN_END

    for a, b in nearest_first.tolist():
        if chains.connected(a, b):
            continue
        is_short = min(chains.subset_size(a), chains.subset_size(b)) < _LONG_CHAIN
        if is_short or (is_end(a) and is_end(b)):
            chains.merge(a, b)
            linked[a].append(b)
            linked[b].append(a)
            links.append((a, b))
    return np.array(links, np.intp).reshape(-1, 2)
