"""A digest of all that a data set holds, for data that has no files to go by."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from vidoubt.arrays import to_numpy
from vidoubt.data.footage.records import CameraVideo
from vidoubt.data.records import Prediction, Video
from vidoubt.progress import progress
from vidoubt.store.cache import digest


def content_digest(data: Any) -> str:
    """Reads every frame, and holds one at a time."""
    return digest(_plain(data))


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
