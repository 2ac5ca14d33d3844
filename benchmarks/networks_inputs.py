"""Untrained networks of the default and the papers' sizes, and generated inputs for them.

`releases.py` runs this file against old releases too. So it spells out its settings, and at the top
imports only what every release has.
"""

import math

import cv2
import numpy as np
import torch

from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.multibox import PADDING

CLASSES = 11
CANDIDATES = 300
"""Anchors that reach the score threshold in a frame. Trained detectors have dozens to thousands."""

FORECASTERS = {
    "small": {"features": [16] * 3, "reach": [2, 4], "learning_rate": 0.006},
    "paper": {"features": [64] * 5, "reach": None, "learning_rate": 0.001},
}
SSD = {
    "classes": list("abcd"),  # As many as CAMEL has.
    "top_down": 96,
    "anchor_sizes": [10, 45, 90, 135, 180, 225, 270],
    "anchor_ratios": [1, 2, 0.5],
    "match_iou": 0.5,
    "negatives_per_positive": 3,
    "learn_variance": True,
    "train_dropout": "backbone",
    "dropout_rate": 0.2,
    "dropout_channels": False,
    "learning_rate": 0.002,
    "backbone_rate": 0.25,
    "weight_decay": 0.05,
}
ACT = SSD | {
    "classes": list(map(str, range(21))),  # As many as JHMDB has.
    "anchor_sizes": [30, 60, 111, 162, 213, 264, 315],
    "train_dropout": "all",
    "frames": 6,
    "spatial_share": 0.5,
    "stream": "rgb",
    "aggregator": "conv",
}
DETECTORS = {
    "ssd": (Detector, SSD),
    "ssd_paper": (Detector, SSD | {"top_down": None}),
    "act": (ActionDetector, ACT),
}
BACKBONES = {
    "resnet18": {
        "architecture": "resnet18",
        "s1l0": False,
        "frozen": ["conv1", "bn1", "layer1"],
        "options": {},
    },
    "mobilenet_v1": {
        "architecture": "mobilenetv1_100",
        "s1l0": True,
        "frozen": ["conv_stem", "bn1", "blocks.0"],
        "options": {},
    },
}


def forecaster(size):
    return Forecaster(
        data_classes=list(map(str, range(CLASSES))),
        class_map=list(range(CLASSES)),
        context=10,
        train_dropout="none",
        dropout_rate=0.2,
        **FORECASTERS[size],
    ).eval()


def detector(model, backbone):
    kind, settings = DETECTORS[model]
    made = kind(backbone=BACKBONES[backbone], **settings)
    for layer in made.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            # Or a deep random network is chaotic, and magnifies any rounding.
            torch.nn.init.ones_(layer.bias)
    return made


@torch.no_grad()
def awakened(model, image):
    """Make an untrained detector find things, so that the rest of the loop has work to do."""
    network = model.network
    frames = torch.tensor(np.stack([image, image[::-1]]))

    def outputs():
        return network.outputs(network.aggregate([network.features(frames)] * network.frames))

    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train().momentum = 1
    outputs()
    network.eval()
    for head in network.heads:
        head.weight.view(-1, network.width, *head.weight.shape[1:])[:, network.offsets :] *= 10
    logits = outputs()[0, :, network.offsets :]
    reached = (logits[:, 1:].amax(dim=1) - logits[:, 0]).topk(CANDIDATES).values[-1]
    excess = reached - math.log(0.01 / 0.99)  # The logit of the default score threshold.
    for head in network.heads:
        head.bias.view(-1, network.width)[:, network.offsets] += excess
    return model.eval()


def street(frames, size):
    """The label maps of a generated video."""
    from vidoubt.data.generated import generate_scenes

    splits = {"train": 0, "validation": 0, "held_out": 1}
    scenes = generate_scenes(seed=0, videos=splits, frames=frames, size=size, smoothing=1)
    (video,) = scenes.videos["held_out"]
    return np.stack([video.read(number) for number in video.numbers])


def images(frames, size):
    """Blurred noise that drifts."""
    noise = np.random.default_rng(0).normal(size=(*size, 3))
    still = (128 + 400 * cv2.GaussianBlur(noise, None, 3)).clip(0, 255).astype(np.uint8)
    return [np.roll(still, 2 * time, axis=1) for time in range(frames)]


def batch(model, boxes=6):
    """A training batch of the default size, half of whose boxes are padding."""
    count, shape = 12, (2, 208, 224) if isinstance(model, ActionDetector) else (192, 192)
    frames = torch.randint(256, (count, *shape, 3), dtype=torch.uint8)
    near = 100 * torch.rand(count, boxes, 2)
    corners = torch.cat([near, near + 20 + 60 * torch.rand_like(near)], dim=2)
    labels = torch.randint(len(model.classes), (count, boxes))
    labels[:, boxes // 2 :] = PADDING
    return frames, corners.repeat(1, 1, model.network.frames), labels
