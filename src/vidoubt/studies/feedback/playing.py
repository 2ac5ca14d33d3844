"""What the loop stages share: play the held-out videos, film some, and store what was seen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from vidoubt.boxes.detections import Sight, detection_table
from vidoubt.camera.film import Film, draw
from vidoubt.camera.loop import Step
from vidoubt.camera.sensor import add_noise
from vidoubt.data.footage.records import Recording, Shot
from vidoubt.models.hardware import return_freed_memory
from vidoubt.progress import progress
from vidoubt.store.formats import TableWriter

Loop = Callable[[Recording, Sequence[int], Iterable[Shot]], Iterator[Step[Sight]]]
"""Takes a video, the numbers of a run of its frames, and their shots."""

_FRAMES_A_WRITE = 8


def play(
    folder: Path,
    videos: Sequence[Recording],
    loop: Loop,
    *,
    noise: float,
    film: dict[str, int],
    th_conf: float,
    seed: int,
) -> None:
    """No picture outlives its frame for long. A run's draws depend on no other run."""

    def steps_of(video: Recording) -> Iterator[Step[Sight]]:
        for numbers in video.runs():
            rng = np.random.default_rng([seed, numbers[0], *video.name.encode()])
            torch.manual_seed(int(rng.integers(2**63)))
            shots = map(video.read, numbers)
            yield from loop(
                video, numbers, (add_noise(shot, noise, rng) for shot in shots) if noise else shots
            )

    def all_steps() -> Iterator[Step[Sight]]:
        for index, video in enumerate(videos):
            steps = steps_of(video)
            if index < film["videos"]:
                with closing(Film(folder / f"sent_{index}.mp4", video.fps)) as reel:
                    for number, step in zip(video.numbers[: film["frames"]], steps, strict=False):
                        mbps = step.capture.bits * video.fps / 1e6
                        reel.add(draw(step, th_conf, f"frame {number}   {mbps:.1f} Mbps"))
                        yield step
            yield from steps

    _store(progress(all_steps(), "Closed loop", sum(len(each.numbers) for each in videos)), folder)


def _store(steps: Iterator[Step[Sight]], folder: Path) -> None:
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
