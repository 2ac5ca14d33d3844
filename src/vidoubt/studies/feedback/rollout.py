"""Run the closed loop over a split's videos, film some, and store what was sent and detected."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation, detection_table
from vidoubt.boxes.tubelets import ActionObservation
from vidoubt.camera.budget import Budget
from vidoubt.camera.loop import Step, run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import SensorLike, add_noise
from vidoubt.data.footage.records import CameraFrame, CameraVideo
from vidoubt.errors import InputError
from vidoubt.progress import progress
from vidoubt.seeding import seed_globals
from vidoubt.store.formats import TableWriter
from vidoubt.studies.building import build, named_arguments
from vidoubt.studies.config import Node
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.feedback.detectors import SSD, OwnDetector

type Loop = Callable[[CameraVideo, Sequence[int]], Iterator[Step[Observation]]]
"""Runs the closed loop over a video's frames of these consecutive numbers."""

_FRAMES_A_WRITE = 8


class Films(NamedTuple):
    """How many videos to film, and how many frames of each."""

    videos: int = 0
    frames: int = 0


class Camera(NamedTuple):
    """All of the closed loop but its detector, as a stage's argument.

    `mbps` is the bandwidth for a `Budget` to hold. A sensor that holds its own has it in its node.
    """

    sensor: Node
    policy: Node
    regions: Mapping[str, Any]
    mbps: float | None
    noise: float
    seed: int

    def build_sensor(self, fps: float) -> SensorLike:
        sensor = _build_part(self.sensor, "sensor", fps=fps, seed=self.seed)
        if not callable(getattr(sensor, "capture", None)):
            raise InputError(f"{self.sensor['_target_']} needs a method `capture(frame, regions)`.")
        return sensor

    def steer[Seen: (Observation, ActionObservation)](
        self,
        frames: Iterable[CameraFrame],
        observer: Callable[[RGBImage], Seen],
        *,
        classes: int,
        fps: float,
    ) -> Iterator[Step[Seen]]:
        """Run the loop with a new sensor and policy. `classes` leaves out the background."""
        policy = _build_part(self.policy, "policy", classes=classes + 1, fps=fps, seed=self.seed)
        name, budget = self.policy["_target_"], None
        if not callable(policy):
            raise InputError(f"{name} needs a method `__call__(detections)`.")
        if self.mbps:
            if not hasattr(policy, "worth"):
                raise InputError(f"policy.mbps needs {name} to have a method `worth(detections)`.")
            policy, budget = policy.worth, Budget(self.mbps, fps=fps, margin=self.regions["margin"])
        return run_loop(
            frames,
            sensor=self.build_sensor(fps),
            observer=observer,
            policy=policy,
            predictor=RegionPredictor(**self.regions),
            budget=budget,
        )

    def frames(self, video: CameraVideo, numbers: Sequence[int]) -> Iterator[CameraFrame]:
        """Read frames and add the noise. Seeds all generators, so that no video affects another."""
        import torch

        rng = np.random.default_rng([self.seed, numbers[0], *video.name.encode()])
        torch.manual_seed(seed := int(rng.integers(2**63)))
        seed_globals(seed)
        frames = map(video.read, numbers)
        return (add_noise(frame, self.noise, rng) for frame in frames) if self.noise else frames


def _build_part(node: Node, key: str, **known: Any) -> Any:
    """Build a policy or a sensor, with those of the `known` values that it names and lacks."""
    wanted = set(named_arguments(node, key)) - node.keys()
    return build(node, key, **{name: known[name] for name in known if name in wanted})


def close_loop(
    folder: Path,
    *,
    data: DataSource,
    split: str,
    detector: SSD | OwnDetector,
    camera: Camera,
    quality: Mapping[str, Path],
    films: Films,
) -> None:
    """Stage: run the closed loop over a split. `quality` has each video's quality model, if any."""
    from vidoubt.camera.quality import WithQuality, load_quality

    classes, start_video = detector.load()
    models = {path: load_quality(path) for path in set(quality.values())}
    for model in models.values():
        if model.about != (own := detector.identity()):
            raise InputError(f"quality.file was fitted for {model.about}, and this job has {own}.")

    def loop(video: CameraVideo, numbers: Sequence[int]) -> Iterator[Step[Observation]]:
        frames, observer = camera.frames(video, numbers), start_video()
        if quality:
            observer = WithQuality(observer, models[quality[video.name]])
        return camera.steer(frames, observer, classes=len(classes), fps=video.fps)

    record(folder, loop, data.open().videos[split], camera, films)


def record(
    folder: Path, loop: Loop, videos: Sequence[CameraVideo], camera: Camera, films: Films
) -> None:
    """Run `loop` over all videos, and write its tables and films. Frames are not kept."""
    th_conf = camera.policy.get("th_conf", Policy.th_conf)

    def all_steps() -> Iterator[Step[Observation]]:
        for index, video in enumerate(videos):
            steps = chain.from_iterable(loop(video, numbers) for numbers in video.runs())
            if index < films.videos:
                first = islice(steps, films.frames)
                yield from _filmed(folder / f"sent_{index}.mp4", video, first, th_conf)
            yield from steps

    frames = sum(len(each.numbers) for each in videos)
    _write_tables(folder, progress(all_steps(), "Closed loop", frames))


def _filmed(
    path: Path, video: CameraVideo, steps: Iterable[Step[Observation]], th_conf: float
) -> Iterator[Step[Observation]]:
    from vidoubt.camera.film import Film, draw

    with closing(Film(path, video.fps)) as film:
        for number, step in zip(video.numbers, steps, strict=False):
            mbps = step.capture.bits * video.fps / 1e6
            film.add(draw(step, th_conf, f"frame {number}   {mbps:.1f} Mbps"))
            yield step


def _write_tables(folder: Path, steps: Iterator[Step[Observation]]) -> None:
    """`sent` has a row for each frame, `host` for each plain detection, `sensed` each sampled."""
    from vidoubt.models.hardware import return_freed_memory

    with ExitStack() as stack:
        sent, host, sensed = (
            stack.enter_context(TableWriter(folder / f"{name}.parquet"))
            for name in ("sent", "host", "sensed")
        )
        time = 0
        while batch := list(islice(steps, _FRAMES_A_WRITE)):
            captures, sights, _ = zip(*batch, strict=True)
            rows = [(capture.bits, len(capture.regions.boxes)) for capture in captures]
            sent.append(pd.DataFrame(rows, columns=["bits", "regions"]))
            host.append(detection_table([sight.plain for sight in sights], time))
            sensed.append(detection_table([sight.sampled for sight in sights], time))
            time += len(batch)
            return_freed_memory()
