"""Stage: run the closed loop over the held-out videos."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from vidoubt.boxes.detections import Sight
from vidoubt.camera.loop import Step
from vidoubt.camera.quality import WithQuality, load_quality
from vidoubt.data.footage.records import Recording, Shot
from vidoubt.studies.dataset import open_data
from vidoubt.studies.feedback.observing import open_observer
from vidoubt.studies.feedback.playing import Camera


def close_loop(
    folder: Path,
    *,
    dataset: dict[str, Any],
    detector: Path | dict[str, Any],
    observer: dict[str, Any],
    suppression: dict[str, Any],
    quality: Path | None,
    **settings: Any,
) -> None:
    observe, classes = open_observer(detector=detector, observer=observer, suppression=suppression)
    model = load_quality(quality) if quality else None
    camera = Camera(classes=len(classes), **settings)

    def loop(video: Recording, _: Sequence[int], shots: Iterable[Shot]) -> Iterator[Step[Sight]]:
        return camera.steer(shots, WithQuality(observe, model) if model else observe, video.fps)

    camera.play(folder, open_data(**dataset).videos["held_out"], loop)
