"""Stage: find by their content which frames belong together, before any split is used."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vidoubt.data.archive import open_archive
from vidoubt.data.leaks import Content
from vidoubt.data.neighbours import BLANK, sketch
from vidoubt.data.records import Video
from vidoubt.progress import progress
from vidoubt.store.formats import write_record, write_table
from vidoubt.studies.dataset import open_data


def compare_footage(
    folder: Path, *, dataset: dict[str, Any], roles: list[str], least_run: int, by_content: bool
) -> None:
    footage = open_data(**dataset)
    _compare(folder, footage.videos, roles, least_run, by_content and not footage.is_generated)


def compare_labels(
    folder: Path, *, labels: Path, roles: list[str], least_run: int, by_content: bool
) -> None:
    with open_archive(labels) as (data, _):
        _compare(folder, data.videos, roles, least_run, by_content)


def _compare(
    folder: Path,
    videos: Mapping[str, Sequence[Video[Any]]],
    roles: list[str],
    least_run: int,
    by_content: bool,
) -> None:
    """Writes the held-out frames' places, and the frames that the other `roles` must leave out."""
    videos = {role: videos[role] for role in roles}
    every = [video for each in videos.values() for video in each]
    frames = (video.read(number) for video in every for number in video.numbers)
    total = sum(len(video.numbers) for video in every)
    if by_content:
        content = Content(videos, map(sketch, progress(frames, "Comparing frames", total)))
    else:
        content = Content(videos, [BLANK] * total)
    write_table(folder / "places.parquet", content.places())
    write_record(folder / "borders.json", {"dropped": content.bordering_frames(least_run)})
