"""Action clips in ACT's layout: UCF Sports, JHMDB, UCF101-24, and sets converted to it."""

import logging
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import Annotated
from zlib import crc32

from annotated_types import Interval

from vidoubt.bounds import Count, Side
from vidoubt.data.files import entries, existing_folder
from vidoubt.data.footage.act_pickle import Clip, Split, read_split
from vidoubt.data.footage.assembly import (
    Boxes,
    Source,
    open_video,
)
from vidoubt.data.footage.frames import frame_files, is_video_file
from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.footage.tracks import box_classes
from vidoubt.data.records import LazyNumbers
from vidoubt.data.schema import (
    ClassNames,
    FrameRate,
    Location,
    Name,
)
from vidoubt.errors import InputError

log = logging.getLogger(__name__)


def read_act(
    *,
    root: Location,
    pickle: Location,
    folders: list[Name] | Name,
    split: Count,
    classes: ClassNames | None,
    validation: Annotated[float, Interval(ge=0, lt=1)],
    source: str | None,
    height: Side | None,
    fps: FrameRate,
) -> CameraSet:
    """Read `data=act`, `jhmdb`, `ucf_sports` or `ucf101`. See conf/data/act.yaml for the keys."""
    top = existing_folder(root)
    labels = top / Path(str(pickle)).expanduser()
    if not labels.is_file():
        raise InputError(f"data.pickle: {labels} is not a file.")
    lists = read_split(labels, split)
    clips = [*lists.train, *lists.test]
    places = [top / str(each) for each in (folders if isinstance(folders, list) else [folders])]
    paths = find_clips(places, {clip.name for clip in clips})
    where = " or ".join(map(str, places))
    if not paths:
        raise InputError(f"data.folders: no clip of {labels} is in {where}.")
    names = _choose_classes(classes, lists.actions, [c for c in clips if c.name in paths], top)
    used = [clip for clip in clips if not clip.tubes or any(each in names for each in clip.tubes)]
    if missing := [clip.name for clip in used if clip.name not in paths]:
        raise InputError(
            f"Clip {missing[0]} is not in {where} ({len(missing)} of {len(used)} are missing). "
            "Add it, or leave its class out of data.classes."
        )

    sources = find_sources(clips, source)

    def video(clip: Clip) -> CameraVideo:
        path, read = paths[clip.name], partial(clip.targets, names)
        boxes = Boxes(labels, read, drawn_at=clip.size)
        found = Source(name=clip.name, cameras={"rgb": path}, boxes=boxes, fps=fps)
        whole = open_video(found, ["rgb"], height)
        annotated = partial(_annotated, whole.numbers, clip, path, labels)
        cut_from = None if source is None else sources[clip.name]
        return replace(whole, numbers=LazyNumbers(annotated), cut_from=cut_from)

    splits = _share_out(lists, used, sources, validation)
    return CameraSet(
        classes=names,
        modalities=["rgb"],
        videos={name: list(map(video, each)) for name, each in splits.items()},
        files=[labels, *(file for clip in used for file in frame_files(paths[clip.name]))],
    )


def find_clips(places: Sequence[Path], names: Collection[str]) -> dict[str, Path]:
    """Each clip's folder of frames, or else its video file, in the first place that has either."""
    found: dict[str, Path] = {}
    parents = {name[: name.rfind("/") + 1] for name in names}
    for place, parent in ((place, parent) for place in places for parent in parents):
        if (folder := place / parent).is_dir():
            for path in entries(folder):
                if path.is_dir():
                    found.setdefault(parent + path.name, path)
                elif is_video_file(path):
                    found.setdefault(parent + path.stem, path)
    return {name: path for name, path in found.items() if name in names}


def _choose_classes(
    wanted: Sequence[str] | None, actions: Sequence[str], on_disk: Iterable[Clip], root: Path
) -> list[str]:
    if wanted is not None:
        names = box_classes(wanted)
        if unknown := [name for name in names if name not in actions]:
            raise InputError(f"data.classes: {unknown[0]} is none of {', '.join(actions)}.")
        return names
    shown = {action for clip in on_disk for action in clip.tubes}
    names = [str(action) for action in actions if action in shown]
    if not names:
        raise InputError(f"data.root: no clip in {root} has a tube.")
    names = box_classes(names)
    if len(names) < len(actions):
        listed = ", ".join(names)
        _log_once(f"Using the {len(names)} of {len(actions)} classes found in {root}: {listed}.")
    return names


@cache  # A job opens its data several times.
def _log_once(message: str) -> None:
    log.info(message)


def _share_out(
    lists: Split, used: Sequence[Clip], sources: Mapping[str, str], share: float
) -> dict[str, list[Clip]]:
    def source_of(clip: Clip) -> str:
        return sources[clip.name]

    # Picked from the whole list, so that a clip's split does not depend on the classes in use.
    picked = pick_validation(lists.train, source_of, share)
    tested = {clip.name for clip in lists.test}
    splits: dict[str, list[Clip]] = {"train": [], "validation": [], "held_out": []}
    for clip in used:
        name = "validation" if source_of(clip) in picked else "train"
        splits["held_out" if clip.name in tested else name].append(clip)
    # `limit.videos` takes the first few, which should differ in action and in scene.
    return {
        name: interleave(interleave(clips, source_of), lambda clip: clip.action)
        for name, clips in splits.items()
    }


def find_sources(clips: Iterable[Clip], pattern: str | None) -> dict[str, str]:
    """The video that each clip was cut from, by the clip's name."""
    if pattern is None:
        return {clip.name: clip.name for clip in clips}
    try:
        rule = re.compile(str(pattern))
    except re.error as error:
        raise InputError(f"data.source is not a regular expression: {error}.") from error
    sources = {}
    for clip in clips:
        if not ((match := rule.search(clip.name)) and match.groupdict().get("source")):
            raise InputError(
                f"data.source finds no (?P<source>...) in {clip.name}. "
                "With data.source=null, each clip is its own source video."
            )
        sources[clip.name] = match["source"]
    return sources


def pick_validation(
    clips: Sequence[Clip], source_of: Callable[[Clip], str], share: float
) -> set[str]:
    """Source videos that hold up to `share` of each action's clips, but never an action's last."""
    held: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        held[source_of(clip)].update([*clip.tubes] or [clip.action])
    total: Counter[str] = Counter(action for each in held.values() for action in each.elements())
    taken: Counter[str] = Counter()
    picked = set()

    def take(source: str, limit: float) -> None:
        after = {action: taken[action] + count for action, count in held[source].items()}
        if all(n <= round(limit * total[each]) and n < total[each] for each, n in after.items()):
            taken.update(held[source])
            picked.add(source)

    # A checksum shuffles alike on every machine, whatever the seed or the list's order.
    shuffled = sorted(held, key=lambda source: (crc32(source.encode()), source))
    for source in shuffled:
        take(source, share)
    # An action whose sources are all above the share gives its smallest.
    for source in sorted(shuffled, key=lambda source: held[source].total()):
        if share and not all(taken[action] for action in held[source]):
            take(source, 1)
    return picked


def interleave(clips: Iterable[Clip], group_of: Callable[[Clip], str]) -> list[Clip]:
    """Every group's first clip, then every group's second, and so on."""
    groups = defaultdict(list)
    for clip in clips:
        groups[group_of(clip)].append(clip)
    return [clip for turn in zip_longest(*groups.values()) for clip in turn if clip]


def _annotated(numbers: Sequence[int], clip: Clip, path: Path, labels: Path) -> Sequence[int]:
    """The frames up to the annotation's end. Later ones may show actions that nobody labelled."""
    if not (kept := numbers[: bisect_right(numbers, clip.length)]):
        raise InputError(f"{path} has none of the frames 1 to {clip.length} that {labels} covers.")
    if not len(numbers) == len(kept) == clip.length:
        message = "%s has %d frames, and %s says %d. Using the %d that both have."
        log.warning(message, path, len(numbers), labels.name, clip.length, len(kept))
    return kept
