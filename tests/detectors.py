"""Small untrained detectors, and hand-made detections."""

from importlib.resources import files

import numpy as np
import torch
import yaml

from vidoubt.boxes.detections import Detections
from vidoubt.models.detector import Detector


def preset(name):
    return yaml.safe_load((files("vidoubt.conf") / f"{name}.yaml").read_text())


def backbone_settings(name, **changes):
    settings = preset(f"backbone/{name}") | changes
    del settings["weights"]
    return settings


def detector(backbone="tiny", s1l0=False, **changes):
    torch.manual_seed(0)
    settings = preset("model/ssd") | {"top_down": 16} | changes
    return Detector(
        classes=["person", "car"], backbone=backbone_settings(backbone, s1l0=s1l0), **settings
    )


def picture(seed=0, size=(64, 96)):
    return np.random.default_rng(seed).integers(256, size=(*size, 3), dtype=np.uint8)


def lively(**changes):
    """A detector whose batch norm has seen pictures, and whose heads fire on some anchors."""
    model = detector(**changes)
    with torch.no_grad():
        for seed in range(30):
            model.network.features(torch.tensor(np.stack([picture(seed), picture(seed + 99)])))
        for head in model.network.heads:
            head.weight *= 20
    return model.eval()


def detections(boxes=None, scores=None, entropy=None):
    count = len(boxes if boxes is not None else scores)
    return Detections(
        boxes=np.array(
            [[x, 0, x + 9, 9] for x in range(count)] if boxes is None else boxes, float
        ).reshape(-1, 4),
        labels=np.zeros(count, int),
        scores=np.array([0.9] * count if scores is None else scores, float),
        entropy=np.array([0.1] * count if entropy is None else entropy, float),
        variance=np.zeros((count, 4)),
    )
