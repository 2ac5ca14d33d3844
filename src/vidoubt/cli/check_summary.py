"""What `vidoubt check` prints of a dataset."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import rich.box
from rich.table import Table

from vidoubt.arrays import UNLABELLED
from vidoubt.cli.commands import open_console
from vidoubt.data.footage.records import CameraSet
from vidoubt.data.records import SPLITS, SoftmaxSet
from vidoubt.studies.survey import Dataset, Findings

_ROOM_FOR_NAMES = 60
_MOST_WARNINGS = 10


def print_summary(
    study: str, data: Dataset, videos: Sequence[Findings], warnings: Sequence[str]
) -> None:
    console = open_console()
    by_split = {split: own for split in SPLITS if (own := [v for v in videos if v.split == split])}
    counts = {split: sum((v.counts for v in own), Counter()) for split, own in by_split.items()}
    console.print(f"{_kind(data, videos)}, for experiment={study}.", style="bold")
    console.print(_splits(by_split))
    console.print(_classes(data, counts))
    for note in [*_notes(data, videos, counts), *warnings[:_MOST_WARNINGS]]:
        console.print(f"Note: {note}", soft_wrap=True)
    if (unshown := len(warnings) - _MOST_WARNINGS) > 0:
        console.print(f"Note: and {unshown} more.")


def _kind(data: Dataset, videos: Sequence[Findings]) -> str:
    if isinstance(data, CameraSet):
        rates = _some(f"{fps:.4g}" for fps in sorted({video.fps or 0 for video in videos}))
        return f"Camera video ({' and '.join(data.modalities)}) at {rates} frames a second"
    return "Softmax output" if isinstance(data, SoftmaxSet) else "Label video"


def _splits(by_split: dict[str, list[Findings]]) -> Table:
    table = _table(["split", "names", "rows x columns"], ["videos", "frames", "shortest", "gaps"])
    for split, found in by_split.items():
        if videos := [each for each in found if not each.is_stills]:
            frames = [video.frames for video in videos]
            numbers = len(videos), sum(frames), min(frames), sum(video.gaps for video in videos)
            table.add_row(split, _names(videos), _sizes(videos), *(f"{n:,}" for n in numbers))
        if stills := [each for each in found if each.is_stills]:
            count = sum(each.frames for each in stills)
            cell = f"{count:,} still{'s' * (count != 1)}"
            table.add_row(split, _names(stills), _sizes(stills), "0", cell)
    return table


def _sizes(videos: Iterable[Findings]) -> str:
    return _some("{}x{}".format(*video.size) for video in videos if video.size)


def _classes(data: Dataset, counts: dict[str, Counter[int]]) -> Table:
    has_boxes = isinstance(data, CameraSet)
    names = dict(enumerate(data.classes))
    if any(each[UNLABELLED] for each in counts.values()):
        names[UNLABELLED] = "(ignored)" if has_boxes else "(unlabelled)"
    table = _table(["boxes" if has_boxes else "share of pixels"], list(counts))
    for label, name in names.items():
        cells = (
            f"{each[label]:,}"
            if has_boxes or not each[label]
            else f"{each[label] / each.total():.2%}"
            for each in counts.values()
        )
        table.add_row(name, *cells)
    return table


def _notes(
    data: Dataset, videos: Sequence[Findings], counts: dict[str, Counter[int]]
) -> Iterator[str]:
    seen = sum(counts.values(), Counter())
    untrained = set(seen) - set(counts.get("train", seen))
    sound = [video for video in videos if not video.problems]
    splits = ["held_out"] if isinstance(data, SoftmaxSet) else SPLITS
    # Classes are not missed in frames that could not be read.
    classes = list(enumerate(data.classes)) if sound else []
    findings = {
        "Splits without a video": _some(split for split in splits if split not in counts),
        "Classes never seen": _some(name for label, name in classes if label not in seen),
        "Classes in no train video": _some(name for label, name in classes if label in untrained),
        "Videos without a label file": _names(v for v in sound if not v.is_labelled),
        "Videos whose labels mark nothing": _names(
            v for v in sound if v.is_labelled and not v.counts.keys() - {UNLABELLED}
        ),
        "Held-out stills, which cannot be forecast and have no history": _names(
            v for v in videos if v.is_stills and v.split == "held_out"
        ),
        "Videos with gaps, which no clip or track crosses": _names(v for v in videos if v.gaps),
    }
    return (f"{finding}: {names}." for finding, names in findings.items() if names)


def _table(text_heads: Sequence[str], number_heads: Sequence[str]) -> Table:
    table = Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for head in text_heads:
        table.add_column(head, overflow="fold")
    for head in number_heads:
        table.add_column(head, justify="right", no_wrap=True)
    return table


def _names(videos: Iterable[Findings]) -> str:
    return _some(video.name for video in videos)


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    ends = accumulate(len(name) + 2 for name in distinct)
    shown = distinct[: max(1, sum(end <= _ROOM_FOR_NAMES for end in ends))]
    rest = len(distinct) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")
