"""Video mAP: scores of action tubes.

`truth` has a row for each box, with `video`, `label`, `tube`, `time` and the box; the first three
name a tube. `tubes` also has each tube's `score`.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from vidoubt.arrays import XYXY
from vidoubt.boxes.geometry import as_boxes
from vidoubt.boxes.tubes import Tube, TubeIndex
from vidoubt.errors import InputError
from vidoubt.scores.detection import Rule, mean_precision, precision_estimates
from vidoubt.scores.resampling import Estimate, Jackknife

_NAME = ["video", "label", "tube"]


def video_map(
    tubes: pd.DataFrame, truth: pd.DataFrame, *, rule: Rule, min_ious: Sequence[float] = (0.2, 0.5)
) -> dict[float, float]:
    """Compute the mean AP of the classes with true tubes, at each tube IoU in `min_ious`.

    Example:
        >>> box = {"x1": 0, "y1": 0, "x2": 10, "y2": 10}
        >>> truth = pd.DataFrame({"video": "a", "label": 0, "tube": 0, "time": range(10), **box})
        >>> video_map(truth[:3].assign(score=0.9), truth, rule="voc")
        {0.2: 1.0, 0.5: 0.0}
    """
    predicted, targets, hits = _match(tubes, truth, min_ious)
    maps = (mean_precision(predicted.assign(hit=is_hit), targets, rule) for is_hit in hits)
    return dict(zip(min_ious, maps, strict=True))


def video_map_estimates(
    tubes: pd.DataFrame,
    truth: pd.DataFrame,
    videos: Sequence[Hashable],
    *,
    rule: Rule,
    min_ious: Sequence[float] = (0.2, 0.5),
    units: Sequence[Hashable] | None = None,
) -> dict[float, Estimate]:
    """Compute `video_map` with its jackknife replicates.

    Args:
        videos: All that were tested, in the same order for results that are to be compared.
        units: The unit of each video, to leave out clips of one source together.

    Example:
        >>> box = {"x1": 0, "y1": 0, "x2": 10, "y2": 10}
        >>> truth = pd.DataFrame({"video": "a", "label": 0, "tube": 0, "time": range(10), **box})
        >>> both = pd.concat([truth, truth.assign(video="b")])
        >>> estimate = video_map_estimates(truth.assign(score=0.9), both, ["a", "b"], rule="voc")
        >>> estimate[0.5].value, estimate[0.5].replicates.tolist()
        (0.5, [0.0, 1.0])
    """
    predicted, targets, hits = _match(tubes, truth, min_ious)
    _check_listed([*predicted["video"], *targets["video"]], videos)
    jackknife, index = Jackknife(pd.Index(videos if units is None else units)), pd.Index(videos)
    # To this jackknife, a video is what a frame is to the others.
    predicted, targets = (
        each.assign(time=index.get_indexer(each["video"])) for each in (predicted, targets)
    )
    maps = (
        precision_estimates(predicted.assign(hit=each), targets, jackknife, rule)[0]
        for each in hits
    )
    return dict(zip(min_ious, maps, strict=True))


def video_bootstrap(truth: pd.DataFrame, videos: Sequence[Hashable]) -> Jackknife:
    """Make the jackknife of `video_map_estimates`, whose `reach` gives a 95% interval.

    >>> round(video_bootstrap(pd.DataFrame({"video": ["a"]}), ["a", "b", "c"]).reach, 1)
    4.3
    """
    _check_listed(truth["video"], videos)
    return Jackknife(pd.Index(videos))


def _check_listed(named: Iterable[Hashable], videos: Sequence[Hashable]) -> None:
    if strays := {*named} - {*videos}:
        raise InputError(f"Video {min(map(str, strays))} has tubes, but is not among the videos.")


def _match(
    tubes: pd.DataFrame, truth: pd.DataFrame, min_ious: Sequence[float]
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """Match the tubes. Returns a row for each tube of both tables, and the hits at each IoU.

    As in ACT, tubes choose by falling score, each the free true tube that it overlaps most.
    """
    (predicted, ours), (targets, theirs) = _split(tubes), _split(truth)
    scores, hits = (
        predicted["score"].to_numpy(np.float64),
        np.zeros((len(min_ious), len(predicted)), bool),
    )
    own_rows, true_rows = (
        table.groupby(["video", "label"]).indices for table in (predicted, targets)
    )
    for key in own_rows.keys() & true_rows.keys():
        index = TubeIndex()
        for row in true_rows[key]:
            index.add(theirs[row])
        ious = {row: index.overlaps(ours[row]) for row in own_rows[key]}
        # Overlap settles equal scores.
        order = sorted(ious, key=lambda row: (-scores[row], -max(ious[row].values(), default=0)))
        for is_hit, min_iou in zip(hits, min_ious, strict=True):
            is_hit[order] = list(_claims([ious[row] for row in order], min_iou))
    return predicted, targets, hits


def _claims(ious: list[dict[int, float]], min_iou: float) -> Iterator[bool]:
    """Tell whether each tube in turn gets a free true tube, given its IoUs with them."""
    taken: set[int] = set()
    for overlaps in ious:
        free = [true for true, iou in overlaps.items() if iou >= min_iou and true not in taken]
        if free:
            taken.add(max(free, key=overlaps.__getitem__))
        yield bool(free)


def _split(table: pd.DataFrame) -> tuple[pd.DataFrame, list[Tube]]:
    """Split a table of boxes into each tube's first row, and the tubes."""
    table = table.sort_values([*_NAME, "time"])
    times, boxes = table["time"].to_numpy(np.int64), as_boxes(table[XYXY]).copy()
    is_first = ~table.duplicated(_NAME).to_numpy(bool)
    if (breaks := ~is_first[1:] & (np.diff(times) != 1)).any():
        video, label, tube = table[_NAME].iloc[breaks.argmax()]
        raise InputError(f"Tube {tube} of class {label} in {video} skips or repeats a frame.")
    firsts = np.flatnonzero(is_first)
    return table.iloc[firsts], list(
        map(Tube, times[firsts].tolist(), np.split(boxes, firsts)[1:], strict=True)
    )
