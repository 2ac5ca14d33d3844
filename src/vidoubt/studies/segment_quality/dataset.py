"""The data set that a config describes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vidoubt.data.records import Frame, LabelSet, Video
from vidoubt.studies.building import build


def open_data(data: dict[str, Any], videos: int | None, frames: int | None) -> Any:
    """A label set or a softmax set, cut to its first `videos` and their first `frames`."""

    def first(whole: Sequence[Video[Frame]]) -> list[Video[Frame]]:
        return [video.part(0, frames) for video in whole[:videos]]

    found = build(data)
    if isinstance(found, LabelSet):
        return replace(found, videos={role: first(each) for role, each in found.videos.items()})
    return replace(found, videos=first(found.videos))


def data_arguments(config: dict[str, Any]) -> dict[str, Any]:
    """What `open_data` takes."""
    limit = config["limit"]
    return {"data": config["data"], "videos": limit["videos"], "frames": limit["frames"]}
