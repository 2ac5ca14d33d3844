"""Find which frames follow or repeat each other, from a short vector for each: its sketch.

No distance is judged on a fixed scale. Each is compared with the step to the frame's next one, or
with its `radius`: the distance to its twelfth nearest frame, which in video is six steps away.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from vidoubt.arrays import UNLABELLED, Labels, RGBImage
from vidoubt.data.footage.records import CameraFrame
from vidoubt.data.records import Prediction

Pairs = NDArray[np.intp]
"""Two indices a row."""
Vectors = NDArray[np.float32]
"""A sketch a row."""
Frame = Labels | Prediction | CameraFrame

_LENGTH = 128
_THUMBNAIL = (32, 24)
_MIN_CONTRAST = 1.0
"""In grey levels. An image with less is blank."""
# Random colours leave every two classes about equally far apart.
_COLOURS = np.random.default_rng(0).normal(size=(UNLABELLED + 1, 4)).astype(np.float32)

_NEAREST = 12
_SEARCHED_AXES = 16
"""Candidates are found on these few of a sketch's numbers, and measured on all."""
_CLOSE = 0.7
"""Times the radius. Frames that share only a background are all about equally far apart."""
_CLOSE_STILLS = 0.5
"""Stills whose neighbours are this close are really the frames of a video."""
_MAX_JOINT = 2.0
"""In steps, from one clip's end to the next one's start."""
_TIE = 1.2
"""Distances within this factor of each other do not tell which frame is nearer."""
_TWIN = 0.5
"""In steps. Only a frame's copy is so much nearer to it than its next frame is."""
_MIN_FRAMES = 4
"""Fewer different frames than this may match by chance."""
_OVERLAP_SHARE = 0.5
_MIN_IN_ORDER = 3
"""A video with fewer different frames has no order worth trusting."""
_MAX_JUMPS = 0.15
"""The share of a video's steps that may go beyond the radius, if its frames are in order."""
_PARTS = 8
_COPY = 0.4
"""Times a video's spread about its mean: another video this close to it is a copy."""

_LONG_CHAIN = 15  # frames
_END = 6
"""The links from a frame within which a chain may end, for that frame to count as its end."""
_MAX_AT_AN_END = 10
"""The frames within `_END` links. In the middle of a chain there are 13, and at its tip 7."""


class Sketch(NamedTuple):
    vector: NDArray[np.float32]
    """A random projection of a thumbnail, which survives resizing and compression. 0 if blank."""
    checksum: int
    """Equal only for identical frames."""


BLANK = Sketch(np.zeros(_LENGTH, np.float32), 0)
"""The sketch that is near no other."""


def sketch(frame: Frame) -> Sketch:
    """Sketch a frame. A prediction's vector shows only its target, which has no network's noise."""
    if isinstance(frame, Prediction):
        return _sketch(_of_labels(frame.target), [frame.target, frame.probs[:, ::8, ::8]])
    if isinstance(frame, np.ndarray):
        return _sketch(_of_labels(frame), [frame])
    return _sketch(np.stack(list(map(_of_image, frame.values()))), frame.values())


def _sketch(thumbnail: NDArray[np.float32], parts: Iterable[np.ndarray]) -> Sketch:
    # 32 bits would match by chance among 100,000 frames.
    digest = sha256(b"".join(part.tobytes() for part in parts)).digest()
    checksum = int.from_bytes(digest[:7])
    return Sketch(_projection(thumbnail.size) @ thumbnail.ravel(), checksum)


def _of_labels(labels: Labels) -> NDArray[np.float32]:
    thumbnail = _shrunk(_COLOURS.take(labels, axis=0, mode="clip"))
    return (thumbnail - thumbnail.mean(axis=(0, 1))) * (labels.min() < labels.max())


def _of_image(image: RGBImage) -> NDArray[np.float32]:
    thumbnail = _shrunk(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32))
    if (contrast := thumbnail.std()) < _MIN_CONTRAST:
        return np.zeros_like(thumbnail)
    return (thumbnail - thumbnail.mean()) / contrast


def _shrunk(image: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.float32)


@cache
def _projection(size: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((_LENGTH, size), np.float32) / size**0.5


class Neighbours(NamedTuple):
    links: Pairs
    """Frames that are next to each other in time, or show the same moment."""
    overlaps: Pairs
    """Videos that show the same moments, in part or whole."""
    is_unordered: NDArray[np.bool_]
    """For each video, whether looks overruled its numbers, as they may if it stutters or loops."""
    is_shuffled: NDArray[np.bool_]
    """For each video, whether its numbers plainly say nothing of time."""


def find_neighbours(videos: Sequence[Vectors], is_stills: Sequence[bool]) -> Neighbours:
    """Link the frames, which are counted through all `videos`. Only shuffled stills are linked."""
    vectors = np.concatenate(videos)
    video = np.repeat(np.arange(len(videos)), list(map(len, videos)))
    follows = np.diff(video, prepend=-1) == 0
    repeats = follows & (_steps(vectors) == 0)
    # A frame that only repeats the one before tells nothing more, and a blank one nothing at all.
    (keys,) = np.nonzero(vectors.any(axis=1) & ~repeats)
    frames, pairs = _describe(vectors[keys], video[keys])
    is_filmed = ~np.array(is_stills)[frames["video"]]
    order = _judge_order(frames, vectors[keys], np.where(is_filmed, _CLOSE, _CLOSE_STILLS))
    is_unordered, is_shuffled = order.reindex(range(len(videos)), fill_value=False).to_numpy(bool).T
    # Only their looks tell where these frames belong.
    is_loose = is_unordered[video[keys]] | (is_filmed & (frames["count"] < _MIN_IN_ORDER))
    frames = frames.assign(is_loose=is_loose, is_end=frames["is_end"] & is_filmed & ~is_loose)

    pairs = _candidates(frames, pairs)
    across = pairs[pairs["video"] != pairs["video_b"]]
    shared = _shared_moments(across)
    loose = pairs[pairs["is_loose"]].sort_values("distance", kind="stable")
    found = [_indices(shared), _indices(_joints(across)), grow_chains(_indices(loose))]
    (ordered,) = np.nonzero(follows & (repeats | ~is_unordered[video]))
    links = np.vstack([np.column_stack([ordered - 1, ordered]), keys[np.vstack(found)]])
    overlaps = shared[["video", "video_b"]].drop_duplicates().to_numpy()
    return Neighbours(links, overlaps, is_unordered, is_shuffled)


def find_copies(videos: Sequence[Vectors]) -> Iterator[tuple[int, int]]:
    """Pairs of videos that take the same course from start to end, at any size, rate or quality."""
    moving = [i for i, each in enumerate(videos) if len(set(each[:, 0])) >= _MIN_FRAMES]
    if len(moving) < 2:
        return
    courses = np.stack([_course(videos[index]) for index in moving])
    spread = np.linalg.norm(courses - courses.mean(axis=1, keepdims=True), axis=(1, 2))
    # With time last, the searched axes hold some of every part.
    nearest, distances = _nearest(courses.transpose(0, 2, 1).reshape(len(moving), -1))
    is_copy = distances < _COPY * np.minimum(spread[:, None], spread[nearest])
    for first, rank in np.argwhere(is_copy):
        if first != (second := nearest[first, rank]):
            yield moving[first], moving[second]


def _course(video: Vectors) -> Vectors:
    """The mean sketch of each eighth of a video."""
    slices = np.arange(len(video) * _PARTS) // _PARTS
    return np.stack([video[part].mean(axis=0) for part in np.split(slices, _PARTS)])


def _steps(vectors: Vectors) -> Vectors:
    return np.linalg.norm(np.diff(vectors, axis=0, prepend=vectors[:1]), axis=1)


def _nearest(vectors: Vectors) -> tuple[NDArray[np.intp], Vectors]:
    """For each vector, itself and its nearest others, and how far they are."""
    searched, ranks = vectors[:, :_SEARCHED_AXES], range(1, min(_NEAREST + 1, len(vectors)) + 1)
    if not ranks:
        return np.empty((0, 1), np.intp), np.empty((0, 1), np.float32)
    _, nearest = KDTree(searched).query(searched, list(ranks), eps=1)
    distances = [np.linalg.norm(vectors[column] - vectors, axis=1) for column in nearest.T]
    return nearest, np.column_stack(distances)


def _describe(vectors: Vectors, video: NDArray[np.intp]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each frame, and one for each pair `a`, `b` of a frame and one near it."""
    # Frames that look the same are searched once, or they would crowd each other's neighbours out.
    _, firsts, look = np.unique(vectors[:, :4], axis=0, return_index=True, return_inverse=True)
    nearest, distances = _nearest(vectors[firsts])
    before = pd.Series(_steps(vectors)).where(np.diff(video, prepend=-1) == 0)
    after = before.shift(-1)
    frames = pd.DataFrame(
        {
            "video": video,
            "look": look,
            "count": pd.Series(look).groupby(video).transform("nunique"),
            "step": before,
            "short_step": np.fmin(before, after),
            "long_step": np.fmax(before, after),
            "is_end": before.isna() | after.isna(),
            "nearest": distances.min(axis=1, where=distances > 0, initial=np.inf)[look],
            "radius": distances.max(axis=1)[look],
        }
    )
    pairs = pd.DataFrame(
        {
            "a": np.arange(len(vectors)).repeat(nearest.shape[1]),
            "b": firsts[nearest[look]].ravel(),
            "distance": distances[look].ravel(),
        }
    )
    return frames, pairs[pairs["a"] != pairs["b"]]


def _candidates(frames: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs that may be links, with the columns of `a` and, ending in `_b`, those of `b`."""
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    radius, video, is_loose = (frames[name].to_numpy() for name in ("radius", "video", "is_loose"))
    is_close = pairs["distance"] <= _CLOSE * np.minimum(radius[a], radius[b])
    pairs = pairs[np.where(video[a] == video[b], is_loose[a], is_close)]
    return pairs.join(frames, on="a").join(frames.add_suffix("_b"), on="b")


def _indices(pairs: pd.DataFrame) -> Pairs:
    return pairs[["a", "b"]].to_numpy(np.intp)


def _judge_order(
    frames: pd.DataFrame, vectors: Vectors, close: NDArray[np.floating]
) -> pd.DataFrame:
    """By video, whether frames have `close` neighbours but often, or mostly, not the next one."""
    radius, step, video = frames["radius"], frames["step"], frames["video"]
    # Two frames drawn at random lie 1.4 times this far apart.
    spread = pd.DataFrame(vectors).groupby(video).var().sum(axis=1) ** 0.5
    signs = {
        "has_neighbour": frames["nearest"] < close * radius,
        "jumps": step > np.maximum(radius, radius.shift()),
        "goes_anywhere": (step > video.map(spread)) & (frames["count"] > _NEAREST),
        "passes_neighbour": frames["nearest"] < close * step,
    }
    shares = pd.DataFrame(signs).groupby(video).mean()
    is_usual = shares > 0.5
    is_shuffled = is_usual[["has_neighbour", "goes_anywhere", "passes_neighbour"]].all(axis=1)
    is_jumpy = is_usual["has_neighbour"] & (shares["jumps"] > _MAX_JUMPS)
    return pd.DataFrame({"is_unordered": is_jumpy | is_shuffled, "is_shuffled": is_shuffled})


def _shared_moments(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs between videos that share several frames in a row, or most of one's frames."""
    videos = ["video", "video_b"]
    pairs = pairs[pairs["distance"] <= pairs["long_step"]].sort_values(["a", "distance"])
    pairs = pairs.drop_duplicates(["a", "video_b"])
    matched = pairs.groupby(videos)["look"].transform("nunique")
    is_most = (matched >= _OVERLAP_SHARE * pairs["count"]) & (matched >= _MIN_FRAMES)
    twins = pairs[pairs["distance"] < _TWIN * np.fmin(pairs["short_step"], pairs["short_step_b"])]
    ends_run = twins.groupby(videos)["a"].diff(_MIN_FRAMES - 1) == _MIN_FRAMES - 1
    sharing = pd.concat([pairs[is_most], twins[ends_run]])[videos].drop_duplicates()
    return pairs.merge(sharing)


def _joints(pairs: pd.DataFrame) -> pd.DataFrame:
    """The pairs of ends at which one video goes on in another."""
    is_near = pairs["distance"] <= _MAX_JOINT * np.fmax(pairs["long_step"], pairs["long_step_b"])
    ends = pairs[pairs["is_end"] & pairs["is_end_b"] & is_near]
    ends = pd.concat([ends, ends.rename(columns={"a": "b", "b": "a"})]).drop_duplicates(["a", "b"])
    best = ends[ends["distance"] <= _TIE * ends.groupby("a")["distance"].transform("min")]
    # An end that fits several others equally shows an empty scene, and not a moment.
    best = best.drop_duplicates("a", keep=False)
    return best[best["b"].map(best.set_index("a")["b"]) == best["a"]]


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
        return len(near) <= _MAX_AT_AN_END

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
