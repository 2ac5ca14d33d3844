"""Action clips in ACT's layout: UCF Sports, JHMDB, UCF101-24, and sets converted to it."""

import logging
from bisect import bisect_right
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from vidoubt.data.files import entries, existing_folder
from vidoubt.data.footage.balance import find_sources, pick_validation, take_turns
from vidoubt.data.footage.boxes import Boxes
from vidoubt.data.footage.frames import frame_files, is_video_file
from vidoubt.data.footage.lazy import LazyNumbers
from vidoubt.data.footage.recording import Source, check_fps, check_height, open_recording
from vidoubt.data.footage.records import Footage, Recording
from vidoubt.data.footage.tracks import box_classes
from vidoubt.data.footage.tubes import Clip, Split, read_split
from vidoubt.errors import InputError

log = logging.getLogger(__name__)


def read_act(
    *,
    root: str,
    pickle: str,
    folders: Sequence[str] | str,
    split: int,
    classes: Sequence[str] | None,
    validation: float,
    source: str | None,
    height: int | None,
    fps: float,
) -> Footage:
    check_height(height)
    rate, top = check_fps(fps), existing_folder(root)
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

    def recording(clip: Clip) -> Recording:
        path, truth = paths[clip.name], partial(clip.truth, names)
        boxes = Boxes(labels, truth, drawn_at=clip.size, is_matched=True)
        found = Source(name=clip.name, cameras={"rgb": path}, boxes=boxes, fps=rate)
        whole = open_recording(found, ["rgb"], height)
        annotated = partial(_annotated, whole.numbers, clip, path, labels)
        cut_from = None if source is None else sources[clip.name]
        return replace(whole, numbers=LazyNumbers(annotated), cut_from=cut_from)

    roles = _share_out(lists, used, sources, validation)
    return Footage(
        classes=names,
        modalities=["rgb"],
        videos={role: list(map(recording, each)) for role, each in roles.items()},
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
        _say_once(f"Using the {len(names)} of {len(actions)} classes found in {root}: {listed}.")
    return names


@cache  # A job opens its data several times.
def _say_once(message: str) -> None:
    log.info(message)


def _share_out(
    lists: Split, used: Sequence[Clip], sources: Mapping[str, str], share: float
) -> dict[str, list[Clip]]:
    def source_of(clip: Clip) -> str:
        return sources[clip.name]

    # Picked from the whole list, so that a clip's role does not depend on the classes in use.
    picked = pick_validation(lists.train, source_of, share)
    tested = {clip.name for clip in lists.test}
    roles: dict[str, list[Clip]] = {"train": [], "validation": [], "held_out": []}
    for clip in used:
        role = "validation" if source_of(clip) in picked else "train"
        roles["held_out" if clip.name in tested else role].append(clip)
    # `limit.videos` takes the first few, which should differ in action and in scene.
    return {
        role: take_turns(take_turns(clips, source_of), lambda clip: clip.action)
        for role, clips in roles.items()
    }


def _annotated(numbers: Sequence[int], clip: Clip, path: Path, labels: Path) -> Sequence[int]:
    """Nobody looked for actions beyond the annotation's end."""
    if not (kept := numbers[: bisect_right(numbers, clip.length)]):
        raise InputError(f"{path} has none of the frames 1 to {clip.length} that {labels} covers.")
    if not len(numbers) == len(kept) == clip.length:
        message = "%s has %d frames, and %s says %d. Using the %d that both have."
        log.warning(message, path, len(numbers), labels.name, clip.length, len(kept))
    return kept
