"""Time this checkout against a released commit: training, the closed loop, measure and MC dropout.

python benchmarks/releases.py COMMIT [WORD ...] [--cpu-time]

COMMIT is any name that git knows; 0.3.0 is f47bbae. WORDs choose the cases whose names have them.
Each side runs in a process of its own, and the two take turns step by step, so that a busy spell
hits both. A ratio is the median, over the steps, of the checkout's time over the release's.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import bootstrap

CHECKOUT = Path(__file__).resolve().parents[1]
WARM_UP = 2
SIZES = {"ssd": (256, 336), "act": (240, 320)}
ANSWER = "seconds:"


class Turns:
    """A worker's stopwatch. It waits for its turn to start, and reports when it stops."""

    def __init__(self, clock):
        self._clock = clock

    def start(self):
        input()
        self._started = self._clock()

    def stop(self):
        print(ANSWER, self._clock() - self._started, flush=True)

    def repeat(self, step, count):
        for _ in range(count):
            self.start()
            step()
            self.stop()


# The cases run in the workers, which alone import vidoubt and torch.


def training(kind, turns, count):
    """Whole steps of Lightning's Trainer, with the module's own optimiser."""
    import networks_inputs as inputs
    import torch
    from pytorch_lightning import Trainer
    from pytorch_lightning.callbacks import LambdaCallback

    from vidoubt.models.hardware import pick_precision

    if kind == "forecaster":
        model = inputs.forecaster("small").train()
        clips = torch.randint(inputs.CLASSES, (4, model.context + 1, 32, 48), dtype=torch.uint8)
        batch = clips[:, :-1], clips[:, 1:]
    else:
        model = inputs.detector(kind, "resnet18")
        batch = inputs.batch(model)
    timer = LambdaCallback(
        on_train_batch_start=lambda *_: turns.start(), on_train_batch_end=lambda *_: turns.stop()
    )
    Trainer(
        accelerator="cpu",
        precision=pick_precision("auto", torch.device("cpu")),
        max_epochs=1,
        limit_val_batches=0,
        gradient_clip_val=1.0,
        callbacks=timer,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    ).fit(model, torch.utils.data.DataLoader([batch] * count, batch_size=None))


def observing(kind, **settings):
    """An observer, a video for it, and its number of classes."""
    import networks_inputs as inputs

    from vidoubt.models.action_observer import ActionObserver
    from vidoubt.models.observer import Observer

    video = inputs.images(8, SIZES[kind])
    model = inputs.awakened(inputs.detector(kind, "resnet18"), video[0])
    observer = (ActionObserver if kind == "act" else Observer)(model, accelerator="cpu", **settings)
    return observer, cycle(video), len(model.classes)


def closed_loop(kind, uncertainty, turns, count):
    from vidoubt.camera.loop import run_loop
    from vidoubt.camera.policies import Policy
    from vidoubt.camera.regions import RegionPredictor
    from vidoubt.camera.sensor import Sensor

    observer, video, classes = observing(kind, uncertainty=uncertainty)
    steps = run_loop(
        ({"rgb": image} for image in video),
        sensor=Sensor(modalities=["rgb"], spatial=2),
        observer=observer,
        policy=Policy(name="hybrid", classes=classes + 1),
        predictor=RegionPredictor(),
    )
    turns.repeat(partial(next, steps), count)


def dropout_samples(kind, turns, count):
    observer, video, _ = observing(kind, trials=40)
    turns.repeat(lambda: observer(next(video)), count)


def measuring(turns, count):
    from segments import make_video

    from vidoubt.segments import measure

    probs, heatmaps, target = next(make_video(256, 512, regions=115, speckle=0.028))
    turns.repeat(partial(measure, probs, heatmaps=heatmaps, target=target), count)


# Each has its function, its number of steps, and the ratio that it should not exceed.
CASES = {
    "Training step, forecaster": (partial(training, "forecaster"), 15, 1.25),
    "Training step, SSD": (partial(training, "ssd"), 7, 1.25),
    "Training step, ACT": (partial(training, "act"), 5, 1.25),
    "Closed loop, SSD with 40 samples": (partial(closed_loop, "ssd", "model"), 30, 1.25),
    "Closed loop, ACT with moments": (partial(closed_loop, "act", "moments"), 30, 1.25),
    "measure, 256x512": (measuring, 200, 1),
    "40 dropout samples, SSD": (partial(dropout_samples, "ssd"), 40, 1),
    "40 dropout samples, ACT": (partial(dropout_samples, "act"), 40, 1),
}


def work(names, clock):
    import torch

    import vidoubt

    assert Path(vidoubt.__file__).is_relative_to(os.environ["PYTHONPATH"]), vidoubt.__file__
    for name in names:
        run, steps, _ = CASES[name]
        torch.manual_seed(0)
        run(Turns(clock), WARM_UP + steps)


def take_turn(worker, log):
    print(file=worker.stdin, flush=True)
    for line in worker.stdout:
        if line.startswith(ANSWER):
            return float(line.removeprefix(ANSWER))
    sys.exit(f"A worker failed:\n{log.read_text(encoding='utf-8')}")


def compare(commit, names):
    with TemporaryDirectory() as folder, ExitStack() as stack:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=CHECKOUT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        log, workers = Path(folder, "workers.log"), []
        errors = stack.enter_context(log.open("a", encoding="utf-8"))
        for tree in (Path(folder), CHECKOUT):
            worker = subprocess.Popen(
                [sys.executable, __file__, *sys.argv[1:], "--worker"],
                env=os.environ | {"PYTHONPATH": str(tree / "src"), "PYTHONUTF8": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            )
            workers.append(stack.enter_context(worker))
        print(f"| Case | {commit}, ms | Checkout, ms | Ratio | 95% interval | Target |")
        print("|---|--:|--:|--:|--:|---|")
        for name in names:
            _, steps, target = CASES[name]
            seconds = {worker: [] for worker in workers}
            for step in range(WARM_UP + steps):
                for worker in workers[:: (-1) ** step]:  # Neither is always first.
                    seconds[worker].append(take_turn(worker, log))
            print_row(name, *(np.array(each[WARM_UP:]) for each in seconds.values()), target)


def print_row(name, old, new, target):
    ratio = np.median(new / old)
    low, high = bootstrap([new / old], np.median, method="percentile", rng=0).confidence_interval
    verdict = "met" if ratio <= target else "within noise" if low <= target else "missed"
    times = (f"{1000 * np.median(each):.1f}" for each in (old, new))
    cells = [name, *times, f"{ratio:.2f}", f"{low:.2f} to {high:.2f}", f"{target:.2f}, {verdict}"]
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("commit")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, on one thread")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    names = [name for name in CASES if any(word in name for word in arguments.words or [""])]
    if not names:
        parser.error(f"the cases are: {'; '.join(CASES)}")
    if arguments.worker:
        work(names, time.process_time if arguments.cpu_time else time.perf_counter)
    else:
        compare(arguments.commit, names)


if __name__ == "__main__":
    main()
