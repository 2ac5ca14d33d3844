"""The dataset that a config describes, and what identifies it in cache keys and provenance."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from vidoubt.arrays import to_numpy
from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.records import Dropped, Prediction, Video, without
from vidoubt.errors import InputError
from vidoubt.progress import progress
from vidoubt.seeding import repeatable
from vidoubt.store.cache import StageCache, digest, stamp
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import read_record, write_record
from vidoubt.store.source import find_code, is_ours
from vidoubt.studies.building import build
from vidoubt.studies.config import Idle, Node, StudyConfig

_READ_BY_LISTS = (".read_camel", ".read_mot")
_VERSIONS: dict[str, tuple[str, str | None]] = {}


@dataclass(frozen=True)
class DataSource:
    """A dataset as a stage's argument. Its key changes whenever its files or its reader do."""

    node: Node
    videos: int | None = None
    """Use only this many of each split."""
    frames: int | None = None
    """Use only this many of each video."""
    launch: str = ""
    """The files are looked at once a launch."""
    dropped: Dropped | None = None

    @classmethod
    def of(cls, config: StudyConfig, node: Node) -> Self:
        """The dataset that `node` describes, within the job's `limit`."""
        return cls(node, config.limit.videos, config.limit.frames, config.launch)

    def open(self, *kinds: type) -> Any:
        """Call the reader, which must return one of the `kinds` if any are given."""

        def first[Frame](whole: Sequence[Video[Frame]]) -> list[Video[Frame]]:
            return [video.part(0, self.frames) for video in whole[: self.videos]]

        with repeatable():  # Each stage calls the reader anew.
            found = build(self.node, "data")
        if not hasattr(found, "videos"):
            raise InputError(
                f"data._target_: {self.node['_target_']} must return a LabelSet, SoftmaxSet or "
                f"CameraSet, not a {type(found).__name__}."
            )
        if kinds and not isinstance(found, kinds):
            raise InputError(
                "This data= belongs to another study. Segment quality reads labels or softmax "
                "(data=scenes), and the feedback imager camera video (data=paired_scenes)."
            )
        if not isinstance(found.videos, Mapping):
            return replace(found, videos=first(found.videos))
        gone = self.dropped or {}
        kept = {name: without(first(each), gone.get(name)) for name, each in found.videos.items()}
        return replace(found, videos=kept)

    def without(self, dropped: Dropped) -> Self:
        """The same data, less these frames."""
        return replace(self, dropped=dropped)

    def idle_keys(self) -> list[Idle]:
        reader, sequences = self.node["_target_"], self.node.get("sequences")
        is_listed = reader.endswith(_READ_BY_LISTS) and isinstance(sequences, Mapping)
        return [
            Idle(".footage.generated." in reader, "compare_frames", "with generated videos"),
            Idle(is_listed, "data.shares", "as data.sequences gives the splits"),
        ]

    def cache_key(self) -> Any:
        return [self.node, self.videos, self.frames, self.dropped, self._version]

    def fingerprint(self, cache: StageCache) -> dict[str, Any]:
        """What a job's provenance says of its data. A copy elsewhere has the same."""
        kind, version = self._version
        if kind == "frames":
            return {"fingerprint": version, "of": kind}
        if kind == "generator":
            code = find_code([self.node["_target_"]]).sources
            return {"fingerprint": digest([self.node, code]), "of": kind}
        return read_record(cache.run(fingerprint_data, data=self) / "data.json")

    @property
    def _version(self) -> tuple[str, str | None]:
        """What tells whether the data has changed, and its digest."""
        whole = replace(self, dropped=None)
        if (key := repr(whole)) not in _VERSIONS or not self.launch:
            dataset = whole.open()
            reader = self.node["_target_"]
            if not is_ours(reader) and _outline(dataset) != _outline(whole.open()):
                raise InputError(
                    f"data._target_: two calls of {reader} return different videos, and each stage "
                    "calls it anew. Give its random generator a fixed seed."
                )
            if dataset.files:
                _VERSIONS[key] = "files", stamp(dataset.files)
            elif is_ours(reader):
                _VERSIONS[key] = "generator", None
            else:
                _VERSIONS[key] = "frames", content_digest(dataset)
        return _VERSIONS[key]


def fingerprint_data(folder: Path, *, data: DataSource) -> None:
    """Stage: digest the dataset's files. A quick try with `limit` does not wait to read them."""
    is_quick = bool(data.videos or data.frames)
    paths = sorted({path.absolute() for path in data.open().files})
    root = os.path.commonpath([path.parent for path in paths])
    described = [
        (path.relative_to(root).as_posix(), path.stat().st_size, is_quick or file_digest(path))
        for path in progress(paths, "Fingerprinting the data", len(paths))
    ]
    record = {
        "fingerprint": digest(described),
        "of": "names and sizes" if is_quick else "names and content",
        "files": len(paths),
        "bytes": sum(size for _, size, _ in described),
    }
    write_record(folder / "data.json", record)


def content_digest(dataset: Any) -> str:
    """Digest all that a dataset without files holds. Frames are read one at a time."""
    return digest(_plain(dataset))


def _outline(dataset: Any) -> str:
    """Digest the videos' names and frame numbers, and the first frame of each split."""
    splits = dataset.videos.values() if isinstance(dataset.videos, Mapping) else [dataset.videos]
    videos = [[(video.name, list(video.numbers)) for video in each] for each in splits]
    return digest(_plain([videos, [each[0].part(0, 1) for each in splits if each]]))


def _plain(value: Any) -> Any:
    """As JSON data, with a digest for each array."""
    match value:
        case None | str() | int() | float():
            return value
        case Video():
            numbers = progress(value.numbers, f"Fingerprinting {value.name}", len(value.numbers))
            frames = [_plain(value.read(number)) for number in numbers]
            return [_fields(value), frames, _annotations(value)]
        case Prediction():  # Its source is a path, which a copy elsewhere would not share.
            return _fields(value) | {"source": None}
        case Mapping():
            return [(str(key), _plain(each)) for key, each in value.items()]
        case pd.DataFrame():
            return value.to_csv(index=False)
        case Sequence():
            return list(map(_plain, value))
        case _ if is_dataclass(value):
            return _fields(value)
    array = to_numpy(value)
    if array.dtype.hasobject:
        return repr(array.tolist())
    return [str(array.dtype), array.shape, sha256(np.ascontiguousarray(array)).hexdigest()]


def _fields(record: Any) -> dict[str, Any]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {name: _plain(value) for name, value in values.items() if not callable(value)}


def _annotations(video: Video[Any]) -> list[Any]:
    if not isinstance(video, CameraVideo):
        return []
    flows = (flow for run in video.runs() for flow in video.flows(run))
    return [_plain(video.targets), *map(_plain, flows)]
