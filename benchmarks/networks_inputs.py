"""Untrained networks of the configured sizes, and generated inputs for them."""

from importlib.resources import files

import cv2
import numpy as np
import torch
import yaml

from vidoubt.data.generated import generate_scenes
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.anchors import logit, margins
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.multibox import PADDING

CLASSES = 11
CANDIDATES = 300
"""Anchors that reach the score threshold in a frame. Trained detectors have dozens to thousands."""


def preset(*names):
    """Later ones overrule earlier ones."""
    settings = {}
    for name in names:
        settings |= yaml.safe_load((files("vidoubt.conf") / f"{name}.yaml").read_text())
    return {key: value for key, value in settings.items() if key not in ("defaults", "weights")}


def forecaster(size):
    return Forecaster(
        data_classes=list(map(str, range(CLASSES))),
        class_map=range(CLASSES),
        **preset("model/small", f"model/{size}"),
    ).eval()


def detector(model, backbone):
    settings = preset("model/ssd", f"model/{model}") | {"backbone": preset(f"backbone/{backbone}")}
    if model == "act":  # With as many classes as JHMDB has, and below as CAMEL.
        classes = list(map(str, range(21)))
        made = ActionDetector(classes=classes, stream="rgb", aggregator="conv", **settings)
    else:
        made = Detector(classes=list("abcd"), **settings)
    for layer in made.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # Or a deep random network is chaotic, and magnifies any rounding.
            torch.nn.init.ones_(layer.bias)
    return made


@torch.no_grad()
def awakened(model, picture):
    """Untrained, it would find nothing, and leave the rest of the loop without work."""
    network = model.network
    frames = torch.tensor(np.stack([picture, picture[::-1]]))

    def outputs():
        return network.outputs(network.aggregate([network.features(frames)] * network.frames))

    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1
    outputs()
    network.eval()
    for head in network.heads:
        head.weight.view(-1, network.width, *head.weight.shape[1:])[:, network.offsets :] *= 10
    reached = margins(outputs()[0, :, network.offsets :]).amax(dim=1).topk(CANDIDATES).values[-1]
    excess = reached - logit(model.SUPPRESSION.score_floor)
    for head in network.heads:
        head.bias.view(-1, network.width)[:, network.offsets] += excess
    return model.eval()


def street(frames, size):
    """The label maps of a generated video."""
    roles = {"train": 0, "validation": 0, "held_out": 1}
    scenes = generate_scenes(seed=0, videos=roles, frames=frames, size=size, smoothing=1)
    (video,) = scenes.videos["held_out"]
    return np.stack([video.read(number) for number in video.numbers])


def pictures(frames, size):
    """Blurred noise that drifts."""
    noise = np.random.default_rng(0).normal(size=(*size, 3))
    still = (128 + 400 * cv2.GaussianBlur(noise, None, 3)).clip(0, 255).astype(np.uint8)
    return [np.roll(still, 2 * time, axis=1) for time in range(frames)]


def batch(model, boxes=6):
    """Of the configured size, half of whose boxes are padding."""
    is_act = isinstance(model, ActionDetector)
    trainer = preset("trainer/act" if is_act else "trainer/ssd")
    count, keys = trainer["batch_size"], [trainer["key_frames"]] if is_act else []
    frames = torch.randint(256, (count, *keys, *trainer["crop"], 3), dtype=torch.uint8)
    near = 100 * torch.rand(count, boxes, 2)
    corners = torch.cat([near, near + 20 + 60 * torch.rand_like(near)], dim=2)
    labels = torch.randint(len(model.classes), (count, boxes))
    labels[:, boxes // 2 :] = PADDING
    return frames, corners.repeat(1, 1, model.network.frames), labels
