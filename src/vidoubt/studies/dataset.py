"""The data set that a config describes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from vidoubt.data.records import Video
from vidoubt.errors import InputError
from vidoubt.studies.building import build


def open_data(
    data: dict[str, Any], videos: int | None, frames: int | None, kinds: tuple[type, ...] = ()
) -> Any:
    """A data set of one of the `kinds`, cut to its first `videos` and their first `frames`."""

    def first[Frame](whole: Sequence[Video[Frame]]) -> list[Video[Frame]]:
        return [video.part(0, frames) for video in whole[:videos]]

    found = build(data)
    if kinds and type(found) not in kinds:
        raise InputError(
            "This data= belongs to another study. Segment quality reads labels or softmax, such as "
            "data=scenes; the feedback imager reads camera video, such as data=paired_scenes."
        )
    if isinstance(found.videos, Mapping):
        return replace(found, videos={role: first(each) for role, each in found.videos.items()})
    return replace(found, videos=first(found.videos))


def data_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """What `open_data` takes."""
    limit = config["limit"]
    return {"data": config["data"], "videos": limit["videos"], "frames": limit["frames"]}
