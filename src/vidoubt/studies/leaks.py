"""Keep what a network learned from apart from what it is scored on."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from vidoubt.data.archive import open_archive
from vidoubt.data.leaks import Content
from vidoubt.data.neighbours import BLANK, sketch
from vidoubt.data.records import Video
from vidoubt.errors import InputError
from vidoubt.progress import progress
from vidoubt.store.formats import write_record, write_table
from vidoubt.studies.dataset import DataSource


def compare_videos(
    folder: Path, *, data: DataSource, splits: list[str], least_run: int, by_content: bool
) -> None:
    """Stage: find which frames of a camera dataset repeat or follow each other."""
    dataset = data.open()
    _compare(folder, dataset.videos, splits, least_run, by_content and not dataset.is_generated)


def compare_labels(
    folder: Path, *, labels: Path, splits: list[str], least_run: int, by_content: bool
) -> None:
    """Stage: find which frames of a label archive repeat or follow each other."""
    with open_archive(labels) as (dataset, _):
        _compare(folder, dataset.videos, splits, least_run, by_content)


def count_seen(trained_on: Iterable[int], prints: Iterable[int]) -> int:
    """Count a video's frames that a network was trained on, going by their fingerprints."""
    seen = len(set(prints).intersection(trained_on))
    return seen if seen > 1 else 0  # One frame may match by chance, or by being blank.


def refuse_seen(network: str, trained_on: Iterable[int], video: str, prints: Iterable[int]) -> None:
    """Refuse a held-out video that a network was trained on."""
    if seen := count_seen(trained_on, prints):
        raise InputError(
            f"{network} was trained on {seen} frames of the held-out video {video}, "
            "so scores there would flatter it. Hold out other videos."
        )


def _compare(
    folder: Path,
    videos: Mapping[str, Sequence[Video[Any]]],
    splits: list[str],
    least_run: int,
    by_content: bool,
) -> None:
    """Write the places of the frames to be scored, and the frames that splits must leave out."""
    videos = {split: videos[split] for split in splits}
    every = [video for each in videos.values() for video in each]
    frames = (video.read(number) for video in every for number in video.numbers)
    total = sum(len(video.numbers) for video in every)
    if by_content:
        content = Content(videos, map(sketch, progress(frames, "Comparing frames", total)))
    else:
        content = Content(videos, [BLANK] * total)
    write_table(folder / "places.parquet", content.places())
    if videos.get("validation"):
        write_table(folder / "validation_places.parquet", content.places("validation"))
    write_record(folder / "borders.json", {"dropped": content.bordering_frames(least_run)})
