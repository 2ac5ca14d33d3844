"""Stage: run the closed loop over the held-out videos. No picture outlives its frame."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from vidoubt.boxes.detections import detection_table
from vidoubt.boxes.merging import Suppression
from vidoubt.camera.film import Film, draw
from vidoubt.camera.loop import Step, run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor, add_noise
from vidoubt.data.footage.records import Recording
from vidoubt.models.detector import Detector
from vidoubt.models.hardware import return_freed_memory
from vidoubt.models.observer import Observer
from vidoubt.progress import progress
from vidoubt.store.formats import TableWriter
from vidoubt.studies.dataset import open_data

_FRAMES_A_WRITE = 8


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

    def steps_of(video: Recording) -> Iterator[Step]:
        for numbers in video.runs():
            rng = np.random.default_rng([seed, numbers[0], *video.name.encode()])
            torch.manual_seed(int(rng.integers(2**63)))
            shots = map(video.read, numbers)
            yield from run_loop(
                (add_noise(shot, noise, rng) for shot in shots) if noise else shots,
                sensor=Sensor(**sensor),
                observer=observe,
                policy=choose,
                predictor=RegionPredictor(**regions),
            )

    def all_steps() -> Iterator[Step]:
        for index, video in enumerate(videos):
            steps = steps_of(video)
            if index < film["videos"]:
                with closing(Film(folder / f"sent_{index}.mp4", video.fps)) as reel:
                    for number, step in zip(video.numbers[: film["frames"]], steps, strict=False):
                        mbps = step.capture.bits * video.fps / 1e6
                        reel.add(draw(step, choose.th_conf, f"frame {number}   {mbps:.1f} Mbps"))
                        yield step
            yield from steps

    _store(progress(all_steps(), "Closed loop", sum(len(each.numbers) for each in videos)), folder)


def _store(steps: Iterator[Step], folder: Path) -> None:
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
