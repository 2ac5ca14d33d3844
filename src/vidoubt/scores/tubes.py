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
from vidoubt.scores.detection import Rule, mean_precision, sampled_precisions
from vidoubt.scores.resampling import Estimate, Jackknife

_NAME = ["video", "label", "tube"]


def video_map(
    tubes: pd.DataFrame, truth: pd.DataFrame, *, rule: Rule, min_ious: Sequence[float] = (0.2, 0.5)
) -> dict[float, float]:
    """At each tube IoU, the mean AP of the classes with truth."""
    found, wanted, hits = _match(tubes, truth, min_ious)
    maps = (mean_precision(found.assign(hit=is_hit), wanted, rule) for is_hit in hits)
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
    """`video_map` with each video left out in turn or, given each video's unit, each of those."""
    found, wanted, hits = _match(tubes, truth, min_ious)
    _check_listed([*found["video"], *wanted["video"]], videos)
    jackknife, index = Jackknife(pd.Index(videos if units is None else units)), pd.Index(videos)
    # To this jackknife, a video is what a frame is to the others.
    found, wanted = (each.assign(time=index.get_indexer(each["video"])) for each in (found, wanted))
    maps = (sampled_precisions(found.assign(hit=each), wanted, jackknife, rule)[0] for each in hits)
    return dict(zip(min_ious, map(Estimate.of, maps), strict=True))


def video_bootstrap(truth: pd.DataFrame, videos: Sequence[Hashable]) -> Jackknife:
    """The resampling behind `video_map_estimates`, whose `reach` makes a 95% interval."""
    _check_listed(truth["video"], videos)
    return Jackknife(pd.Index(videos))


def _check_listed(named: Iterable[Hashable], videos: Sequence[Hashable]) -> None:
    if strays := {*named} - {*videos}:
        raise InputError(f"Video {min(map(str, strays))} has tubes, but is not among the videos.")


def _match(
    tubes: pd.DataFrame, truth: pd.DataFrame, min_ious: Sequence[float]
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """A row for each tube of both tables, and at each IoU, which of `tubes` are true.

    As in ACT, tubes choose by falling score, each the free true tube that it overlaps most.
    """
    (found, ours), (wanted, theirs) = _split(tubes), _split(truth)
    scores, hits = found["score"].to_numpy(np.float64), np.zeros((len(min_ious), len(found)), bool)
    claimants, targets = (table.groupby(["video", "label"]).indices for table in (found, wanted))
    for key in claimants.keys() & targets.keys():
        index = TubeIndex()
        for row in targets[key]:
            index.add(theirs[row])
        ious = {row: index.overlaps(ours[row]) for row in claimants[key]}
        # Overlap settles equal scores.
        order = sorted(ious, key=lambda row: (-scores[row], -max(ious[row].values(), default=0)))
        for is_hit, min_iou in zip(hits, min_ious, strict=True):
            is_hit[order] = list(_claims([ious[row] for row in order], min_iou))
    return found, wanted, hits


def _claims(ious: list[dict[int, float]], min_iou: float) -> Iterator[bool]:
    """Whether each tube in turn gets a true one, given its IoUs with them."""
    taken: set[int] = set()
    for overlaps in ious:
        free = [true for true, iou in overlaps.items() if iou >= min_iou and true not in taken]
        if free:
            taken.add(max(free, key=overlaps.__getitem__))
        yield bool(free)


def _split(table: pd.DataFrame) -> tuple[pd.DataFrame, list[Tube]]:
    """Each tube's first row, and the tube."""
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
