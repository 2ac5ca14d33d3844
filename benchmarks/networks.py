"""Forecasts, training steps and the closed loop, against plain float32 eager PyTorch on the CPU.

python benchmarks/networks.py [forecast] [train] [loop] [--forecaster CHECKPOINT]
    [--ssd CHECKPOINT --ssd-video VIDEO] [--act CHECKPOINT --act-video VIDEO] [--cpu-time]

Without files, the networks are untrained and the inputs generated. That serves for the times; the
agreement of outputs says more with trained ones.
"""

import argparse
import time
from copy import deepcopy
from functools import partial
from itertools import cycle
from pathlib import Path

import networks_inputs as inputs
import numpy as np
import torch
from networks_baseline import PlainObserver, plain_detector, plain_forecast
from networks_race import PLAIN, race, training_step
from sampling import agreement

from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.frames import ImageReader
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.hardware import pick_precision
from vidoubt.models.observer import Observer

PRECISIONS = {"float32": "32-true"}
if pick_precision("auto", torch.device("cpu")) == "bf16-mixed":  # Emulated, it is far slower.
    PRECISIONS["bfloat16"] = "bf16-mixed"
if pick_precision("auto", torch.device("cpu")) == "bf16-mixed":
    PRECISIONS["bfloat16"] = "bf16-mixed"
DETECTORS = {
    "SSD, ResNet-18": ("ssd", "resnet18"),
    "SSD, the paper's": ("ssd_paper", "mobilenet_v1"),
    "ACT, ResNet-18": ("act", "resnet18"),
}
FRAME_SIZES = {"ssd": (256, 336), "ssd_paper": (256, 336), "act": (240, 320)}
FRAMES = 12
TRIALS = 40


def forecasts(arguments):
    trained = arguments.forecaster and Forecaster.load(arguments.forecaster)
    small = trained or inputs.forecaster("small")
    for name, model, size, rounds in [
        ("small", small, (96, 192), 9),
        ("small", small, (256, 512), 3),
        ("the paper's", inputs.forecaster("paper"), (128, 256), 3),
    ]:
        frames = torch.from_numpy(inputs.street(model.context, size))[None]
        steps = {PLAIN: partial(plain_forecast, model, frames)}
        for label, precision in PRECISIONS.items():
            fast = model.for_inference(accelerator="cpu", precision=precision)
            steps[label] = partial(fast.forecast, frames)
        title = f"Forecast with stability maps: {name}, {size[0]}x{size[1]}"
        results = race(title, steps, rounds, arguments.clock)
        probs, maps = results.pop(PLAIN)[0]
        for label, ((own_probs, own_maps), *_) in results.items():
            same = (own_probs.argmax(1) == probs.argmax(1)).double().mean()
            pairs = zip(own_maps[0].flatten(1), maps[0].flatten(1), strict=True)
            print(
                f"  {label}: same class in {same:.3%} of pixels, softmax within "
                f"{(own_probs - probs).abs().max():.1e}; each stability map correlates at "
                f"{min(np.corrcoef(*pair)[0, 1] for pair in pairs):.5f} or more"
            )


def training(arguments):
    for name, presets in DETECTORS.items():
        model = inputs.detector(*presets)
        batch = inputs.batch(model)
        steps = {PLAIN: training_step(plain_detector(model), batch, "32-true", is_plain=True)}
        for label, precision in PRECISIONS.items():
            steps[label] = training_step(deepcopy(model), batch, precision)
        title = f"Training step: {name}, {'x'.join(map(str, batch[0].shape[:-1]))}"
        for label, losses in race(title, steps, 4, arguments.clock).items():
            print(f"  {label}: losses", *(f"{loss:.2f}" for loss in losses))


def loops(arguments):
    for name, (kind, backbone) in DETECTORS.items():
        checkpoint, video = (getattr(arguments, key, None) for key in (kind, f"{kind}_video"))
        images = read(video) if video else inputs.images(FRAMES, FRAME_SIZES[kind])
        stored, ours = (ActionDetector, ActionObserver) if kind == "act" else (Detector, Observer)
        if checkpoint:
            model = stored.load(checkpoint)
        else:
            model = inputs.awakened(inputs.detector(kind, backbone), images[0])
        for title, trials, modes in [
            (f"{TRIALS} samples", TRIALS, {"": "model"}),
            ("one pass", 0, {"": "none", ", moments": "moments"}),
        ]:
            observers = {PLAIN: partial(PlainObserver, model, trials)} | {
                label + suffix: partial(
                    ours, model, uncertainty=mode, accelerator="cpu", precision=precision
                )
                for suffix, mode in modes.items()
                for label, precision in PRECISIONS.items()
            }
            steps = {label: loop_step(make(), model, images) for label, make in observers.items()}
            title = f"Closed loop, {title}: {name}, {'x'.join(map(str, images[0].shape[:2]))}"
            seen = race(title, steps, FRAMES - 1, arguments.clock)
            # The loops drift apart, so detections are compared on what the plain one was sent.
            sent = [step.capture.picture for step in seen[PLAIN]]
            theirs = [step.sight.sampled for step in seen[PLAIN]]
            for label in [*PRECISIONS, *[PLAIN] * bool(trials)]:
                found = [sight.sampled for sight in map(observers[label](), sent)]
                print(f"  {label} against plain: {agreement(found, theirs)}")


def loop_step(observer, model, images):
    steps = run_loop(
        ({"rgb": image} for image in cycle(images)),
        sensor=Sensor(modalities=["rgb"], spatial=2),
        observer=observer,
        policy=Policy(name="hybrid", classes=len(model.classes) + 1),
        predictor=RegionPredictor(),
    )
    return partial(next, steps)


def read(path):
    video = ImageReader(path, "rgb")
    return [video.read(number, video.size) for number in video.frames.numbers[:FRAMES]]


def main():
    parts = {"forecast": forecasts, "train": training, "loop": loops}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in ("forecaster", "ssd", "ssd-video", "act", "act-video"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="for a busy machine, with OMP_NUM_THREADS=1",
    )
    arguments = parser.parse_args()
    print(f"Threads: {torch.get_num_threads()}")
    for part in arguments.parts:
        torch.manual_seed(0)
        parts[part](arguments)


if __name__ == "__main__":
    main()
