"""What the loop stages share: play the held-out videos, film some, and store what was seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation, detection_table
from vidoubt.boxes.tubelets import ActionObservation
from vidoubt.camera.budget import Budget
from vidoubt.camera.film import Film, draw
from vidoubt.camera.loop import Step, run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor, add_noise
from vidoubt.data.footage.records import CameraFrame, CameraVideo
from vidoubt.models.hardware import return_freed_memory
from vidoubt.progress import progress
from vidoubt.store.formats import TableWriter

Loop = Callable[[CameraVideo, Sequence[int], Iterable[CameraFrame]], Iterator[Step[Observation]]]
"""Takes a video, the numbers of a run of its frames, and their shots."""

_FRAMES_A_WRITE = 8


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A job's settings, but for its observer. `classes` leaves out the background."""

    classes: int
    sensor: dict[str, Any]
    noise: float
    policy: dict[str, Any]
    mbps: float | None
    regions: dict[str, Any]
    film: dict[str, int]
    seed: int

    @property
    def _policy(self) -> Policy:
        return Policy(classes=self.classes + 1, **self.policy)

    def steer[Seen: (Observation, ActionObservation)](
        self, shots: Iterable[CameraFrame], observer: Callable[[RGBImage], Seen], fps: float
    ) -> Iterator[Step[Seen]]:
        return run_loop(
            shots,
            sensor=Sensor(**self.sensor),
            observer=observer,
            policy=self._policy.worth if self.mbps else self._policy,
            predictor=RegionPredictor(**self.regions),
            budget=Budget(self.mbps, fps=fps, margin=self.regions["margin"]) if self.mbps else None,
        )

    def play(self, folder: Path, videos: Sequence[CameraVideo], loop: Loop) -> None:
        """No picture outlives its frame for long."""

        def all_steps() -> Iterator[Step[Observation]]:
            for index, video in enumerate(videos):
                steps = chain.from_iterable(
                    loop(video, numbers, seeded_shots(video, numbers, self.noise, self.seed))
                    for numbers in video.runs()
                )
                if index < self.film["videos"]:
                    yield from self._filmed(folder / f"sent_{index}.mp4", video, steps)
                yield from steps

        frames = sum(len(each.numbers) for each in videos)
        _store(progress(all_steps(), "Closed loop", frames), folder)

    def _filmed(
        self, path: Path, video: CameraVideo, steps: Iterator[Step[Observation]]
    ) -> Iterator[Step[Observation]]:
        with closing(Film(path, video.fps)) as reel:
            for number, step in zip(video.numbers[: self.film["frames"]], steps, strict=False):
                mbps = step.capture.bits * video.fps / 1e6
                reel.add(draw(step, self._policy.th_conf, f"frame {number}   {mbps:.1f} Mbps"))
                yield step


def seeded_shots(
    video: CameraVideo, numbers: Sequence[int], noise: float, seed: int
) -> Iterator[CameraFrame]:
    """Seeds torch too, so that a run's draws depend on no other run."""
    rng = np.random.default_rng([seed, numbers[0], *video.name.encode()])
    torch.manual_seed(int(rng.integers(2**63)))
    shots = map(video.read, numbers)
    return (add_noise(shot, noise, rng) for shot in shots) if noise else shots


def _store(steps: Iterator[Step[Observation]], folder: Path) -> None:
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
