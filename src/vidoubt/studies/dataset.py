"""The data set that a config describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from vidoubt.data.records import Dropped, Video, without
from vidoubt.errors import InputError
from vidoubt.store.cache import digest
from vidoubt.store.source import is_ours
from vidoubt.studies.building import build
from vidoubt.studies.content import content_digest

_DIGESTS: dict[str, str | None] = {}


@dataclass(frozen=True)
class DataContent:
    """Stands in a stage's key for all that a user's reader returns, if it lists no `files`."""

    launch: str
    """The data is read once a launch, and only when a key is needed."""
    arguments: dict[str, Any]
    """Of `open_data`."""

    @property
    def digest(self) -> str | None:
        key = digest([self.launch, self.arguments])
        if key not in _DIGESTS:
            data = open_data(**self.arguments)
            _DIGESTS[key] = None if data.files else content_digest(data)
        return _DIGESTS[key]


def open_data(
    data: dict[str, Any],
    videos: int | None,
    frames: int | None,
    content: DataContent | None = None,
    kinds: tuple[type, ...] = (),
    dropped: Dropped | None = None,
) -> Any:
    """A data set of one of the `kinds`, cut to its first `videos` and their first `frames`.

    `content` serves only the cache.
    """

    def first[Frame](whole: Sequence[Video[Frame]]) -> list[Video[Frame]]:
        return [video.part(0, frames) for video in whole[:videos]]

    found = build(data)
    if kinds and type(found) not in kinds:
        raise InputError(
            "This data= belongs to another study. Segment quality reads labels or softmax, such as "
            "data=scenes; the feedback imager reads camera video, such as data=paired_scenes."
        )
    if isinstance(found.videos, Mapping):
        gone = dropped or {}
        kept = {role: without(first(each), gone.get(role)) for role, each in found.videos.items()}
        return replace(found, videos=kept)
    return replace(found, videos=first(found.videos))


def data_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """What `open_data` takes. Our own readers list their files, or generate from a seed."""
    limit = config["limit"]
    arguments = {"data": config["data"], "videos": limit["videos"], "frames": limit["frames"]}
    if is_ours(config["data"]["_target_"]):
        return arguments
    return arguments | {"content": DataContent(config["launch"], arguments)}
