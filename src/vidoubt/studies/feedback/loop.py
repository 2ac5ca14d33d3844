"""Stage: run the closed loop over the held-out videos."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from vidoubt.boxes.detections import Observation
from vidoubt.camera.loop import Step
from vidoubt.camera.quality import WithQuality, load_quality
from vidoubt.data.footage.records import CameraFrame, CameraVideo
from vidoubt.errors import InputError
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.observing import open_observer, restarted, signature
from vidoubt.studies.feedback.playing import Camera


def close_loop(
    folder: Path,
    *,
    data: DataSource,
    detector: Path | dict[str, Any],
    observer: dict[str, Any],
    suppression: dict[str, Any],
    quality: Path | None,
    **settings: Any,
) -> None:
    observe, classes = open_observer(detector=detector, observer=observer, suppression=suppression)
    model = load_quality(quality) if quality else None
    if model and model.about != (own := signature(detector, observer)):
        raise InputError(f"quality.file was fitted for {model.about}, and this job has {own}.")
    camera = Camera(classes=len(classes), **settings)

    def loop(
        video: CameraVideo, _: Sequence[int], shots: Iterable[CameraFrame]
    ) -> Iterator[Step[Observation]]:
        fresh = restarted(observe)
        return camera.steer(shots, WithQuality(fresh, model) if model else fresh, video.fps)

    camera.play(folder, data.open().videos["held_out"], loop)
