"""Any video files or folders of frames, single or paired, with or without box tracks."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from vidoubt.data.footage.boxes import Boxes
from vidoubt.data.footage.layout import Found, Namer, find_footage, find_labels
from vidoubt.data.footage.recording import Source, choose_modalities, open_footage
from vidoubt.data.footage.records import MODALITIES, Footage
from vidoubt.data.footage.tracks import (
    ClassIds,
    box_classes,
    read_camel_truth,
    read_corner_truth,
    read_mot_truth,
)
from vidoubt.errors import InputError

_CAMEL_IDS = {"person": 1, "bicycle": 2, "car": 3, "dog": 18}


def read_videos(
    *,
    root: str,
    modality: str,
    modalities: Sequence[str] | None,
    labels: str | None,
    label_format: str,
    classes: Sequence[str],
    ids: Mapping[str, int] | None,
    ignore: Collection[int],
    shares: Mapping[str, float],
    height: int | None,
    fps: float | None,
    names: Mapping[str, Sequence[str]],
) -> Footage:
    top = Path(os.path.normpath(Path(str(root)).expanduser().absolute()))
    if not top.exists():
        raise InputError(f"data.root: {top} does not exist.")
    if modality not in MODALITIES:
        raise InputError(f"data.modality must be rgb or thermal, not {modality!r}.")
    class_names, namer = box_classes(classes), Namer(names)
    videos = find_footage(top, namer, modality)
    used = choose_modalities(modalities, {name: video.cameras for name, video in videos.items()})
    boxes = {}
    if labels is not None:
        parse = _parser(label_format, class_names, ids, ignore)
        by_place = label_format == "corners"
        boxes = {
            name: Boxes(path, partial(parse, path), namer.split(path)[0], by_place=by_place)
            for name, path in _label_files(videos, str(labels), namer, used[-1]).items()
        }
    sources = [
        Source(name=name, cameras=video.cameras, boxes=boxes.get(name), fps=fps)
        for name, video in videos.items()
    ]
    return open_footage(sources, classes=class_names, modalities=used, shares=shares, height=height)


def _parser(
    label_format: str, classes: list[str], ids: Mapping[str, int] | None, ignore: Collection[int]
) -> Callable[[Path], pd.DataFrame]:
    match label_format:
        case "corners":
            return read_corner_truth
        case "mot" if ids is None and len(classes) == 1:
            return read_mot_truth
        case "mot":
            ids = ids or {name: id_ for id_, name in enumerate(classes, start=1)}
            return partial(read_mot_truth, ids=ClassIds(classes=classes, ids=ids, ignore=ignore))
        case "camel":
            ids = ids or _CAMEL_IDS
            return partial(read_camel_truth, ids=ClassIds(classes=classes, ids=ids, ignore=ignore))
    raise InputError(f"data.label_format must be mot, camel or corners, not {label_format!r}.")


def _label_files(
    videos: Mapping[str, Found], pattern: str, namer: Namer, preferred: str
) -> dict[str, Path]:
    """By video. Of a pair's two files, the `preferred` modality's counts."""
    crowd = Counter(video.folder for video in videos.values())
    owners: dict[Path, str] = {}
    for name, video in videos.items():
        matches = find_labels(video, pattern, namer, is_alone=crowd[video.folder] == 1)
        match [path for path in matches if namer.split(path)[0] == preferred] or matches:
            case [path] if owners.setdefault(path, name) != name:
                raise InputError(f"data.labels gives {path} to both {owners[path]} and {name}.")
            case [one, other, *_]:
                raise InputError(f"{one} and {other} both match data.labels for {name}. Narrow it.")
    if not owners:
        raise InputError(
            f"data.labels: no video has a file like {pattern} beside it. "
            "Where a folder holds several videos, a label file must bear its video's name."
        )
    return {name: path for path, name in owners.items()}
