"""Untrained networks of the default shapes."""

import torch
from files import picture_clip
from harness import case
from inputs import CLASSES, drain, settings, softmax_clip, to_and_fro

from vidoubt.camera.loop import run_loop
from vidoubt.camera.policies import Policy
from vidoubt.camera.regions import RegionPredictor
from vidoubt.camera.sensor import Sensor
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.observer import Observer

BACKBONE = settings("backbone", "experiment=feedback")
del BACKBONE["weights"]


def looping(observer, clip, frames):
    steps = run_loop(
        ({"rgb": image} for image in to_and_fro(clip, frames)),
        sensor=Sensor(modalities=["rgb"], spatial=2),
        observer=observer,
        policy=Policy(name="hybrid", classes=3),
        predictor=RegionPredictor(),
    )
    return lambda: drain(steps)


@case("Forecast, with stability maps", 192, "columns of 96 rows, in one frame")
def forecaster(columns):
    classes = {"data_classes": list(map(str, range(CLASSES))), "class_map": list(range(CLASSES))}
    model = Forecaster(**classes).eval()
    seen = to_and_fro(softmax_clip(size=(96, columns)), model.context)
    clip = torch.stack([torch.tensor(target) for _, target in seen])[None]
    return lambda: model.forecast(clip)


@case("Closed loop, SSD", 10, "frames of 256x336, 40 samples")
def ssd_loop(frames):
    return looping(
        Observer(Detector(classes=["a", "b"], backbone=BACKBONE)), picture_clip(), frames
    )


@case("Closed loop, ACT", 12, "frames of 160x208, 40 samples")
def act_loop(frames):
    model = ActionDetector(classes=["a", "b"], backbone=BACKBONE)
    return looping(ActionObserver(model), picture_clip((160, 208)), frames)
