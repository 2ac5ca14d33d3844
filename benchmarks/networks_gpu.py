"""The papers' networks on a GPU, against plain float32 eager PyTorch on the same GPU.

python benchmarks/networks_gpu.py [--small]

The networks are untrained and the inputs generated. Times are medians, and those of inference
include the way to the GPU and back. Float32 convolutions use TF32 on every side, as by default.
"""

import argparse
from copy import deepcopy
from functools import partial
from itertools import cycle
from time import perf_counter
from typing import NamedTuple

import networks_inputs as inputs
import torch
from networks_baseline import PlainObserver, plain_detector, plain_forecast, plain_forecaster
from networks_race import PLAIN, race, training_step

from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.hardware import pick_device
from vidoubt.models.observer import Observer

DEVICE = pick_device("auto")
PRECISIONS = {"float32": "32-true", "bfloat16": "bf16-mixed"}
DETECTORS = {
    "SSD, MobileNet S1L0": (("ssd_paper", "mobilenet_v1"), Observer, (256, 336)),
    "ACT, MobileNet S1L0": (("act", "mobilenet_v1"), ActionObserver, (240, 320)),
}
TRIALS = 40


class Load(NamedTuple):
    rounds: int = 7
    forecast_size: tuple[int, int] = (256, 512)
    max_batch: int | None = None


def clock():
    """A GPU works behind Python's back, so it is waited for."""
    torch.get_device_module(DEVICE).synchronize()
    return perf_counter()


def repeatable(step):
    """As in our training. The plain side may use any of cuDNN's algorithms."""
    torch.backends.cudnn.deterministic = True
    loss = step()
    torch.backends.cudnn.deterministic = False
    return loss


def race_training(load, name, plain, model, batch):
    batch = [each[: load.max_batch].to(DEVICE) for each in batch]
    steps = {PLAIN: training_step(plain, batch, "32-true", is_plain=True)} | {
        label: partial(repeatable, training_step(deepcopy(model), batch, precision))
        for label, precision in PRECISIONS.items()
    }
    losses = race(f"Training step: {name}, {tuple(batch[0].shape)}", steps, load.rounds, clock)
    for label, (first, *_, last) in losses.items():
        print(f"  {label}: loss from {first:.3f} to {last:.3f}")


def forecaster(load):
    model = inputs.forecaster("paper").to(DEVICE)
    clip = torch.from_numpy(inputs.street(model.context + 1, load.forecast_size))[None]
    forecasts = {PLAIN: partial(plain_forecast, model)} | {
        label: model.for_inference(precision=precision).forecast
        for label, precision in PRECISIONS.items()
    }

    def on_the_cpu(forecast):
        return [each.cpu() for each in forecast(clip[:, :-1])]

    steps = {label: partial(on_the_cpu, forecast) for label, forecast in forecasts.items()}
    results = race(
        f"Forecast with stability maps: the paper's, {load.forecast_size}",
        steps,
        load.rounds,
        clock,
    )
    expected = results.pop(PLAIN)[0][0]
    for label, ((probs, _), *_) in results.items():
        print(f"  {label}: softmax within {(probs - expected).abs().max():.1e} of plain")

    clips = clip.repeat(2, 1, 1, 1)  # The batch size of trainer=paper.
    batch = clips[:, :-1], clips[:, 1:]
    race_training(load, "the paper's forecaster", plain_forecaster(model), model, batch)


def detector(load, name, presets, observer, size):
    images = inputs.images(load.rounds, size)
    model = inputs.awakened(inputs.detector(*presets), images[0]).to(DEVICE)
    for title, trials, uncertainty in [
        ("One pass", 0, "none"),
        (f"{TRIALS} samples", TRIALS, "model"),
    ]:
        observers = {PLAIN: PlainObserver(model, trials, at_once=True)} | {
            label: observer(model, uncertainty=uncertainty, trials=TRIALS, precision=precision)
            for label, precision in PRECISIONS.items()
        }
        steps = {
            label: partial(next, map(each, cycle(images))) for label, each in observers.items()
        }
        for label, sights in race(f"{title}: {name}, {size}", steps, load.rounds, clock).items():
            print(f"  {label}: best score {sights[-1].sampled.scores.max(initial=0):.3f}")

    model = inputs.detector(*presets).to(DEVICE)
    race_training(load, name, plain_detector(model), model, inputs.batch(model))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="few and small inputs, for a CPU")
    load = Load(1, (16, 32), 2) if parser.parse_args().small else Load()
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE, torch.__version__)
    torch.manual_seed(0)
    forecaster(load)
    for name, settings in DETECTORS.items():
        detector(load, name, *settings)


if __name__ == "__main__":
    main()
