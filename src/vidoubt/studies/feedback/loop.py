"""Stage: run the closed loop over the held-out videos."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from vidoubt.boxes.detections import Sight
from vidoubt.boxes.merging import Suppression
from vidoubt.camera.loop import Step, run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.records import Recording, Shot
from vidoubt.models.detector import Detector
from vidoubt.models.observer import Observer
from vidoubt.studies.dataset import open_data
from vidoubt.studies.feedback.playing import play


def close_loop(
    folder: Path,
    *,
    dataset: dict[str, Any],
    checkpoint: Path,
    observer: dict[str, Any],
    suppression: dict[str, Any],
    sensor: dict[str, Any],
    noise: float,
    policy: dict[str, Any],
    regions: dict[str, Any],
    film: dict[str, int],
    seed: int,
) -> None:
    videos: Sequence[Recording] = open_data(**dataset).videos["held_out"]
    detector = Detector.load(checkpoint)
    observe = Observer(detector, suppression=Suppression(**suppression), **observer)
    choose = Policy(classes=len(detector.classes) + 1, **policy)

    def loop(_: Recording, __: Sequence[int], shots: Iterable[Shot]) -> Iterator[Step[Sight]]:
        return run_loop(
            shots,
            sensor=Sensor(**sensor),
            observer=observe,
            policy=choose,
            predictor=RegionPredictor(**regions),
        )

    play(folder, videos, loop, noise=noise, film=film, th_conf=choose.th_conf, seed=seed)
