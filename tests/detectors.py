"""Small untrained networks, and hand-made detections."""

from importlib.resources import files

import numpy as np
import torch
import yaml
from samples import CLASSES
from scipy.ndimage import gaussian_filter

from vidoubt.boxes.detections import Detections
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster


def preset(name):
    return yaml.safe_load((files("vidoubt.conf") / f"{name}.yaml").read_text())


def backbone_settings(name, **changes):
    settings = preset(f"backbone/{name}") | changes
    del settings["weights"]
    return settings


def forecaster(**changes):
    torch.manual_seed(0)
    settings = {
        "data_classes": list("abcd"),
        "class_map": list(range(CLASSES)),
        "context": 10,
        "features": [4, 6, 8],
        "reach": [1, 2],
        "train_dropout": "all",
        "dropout_rate": 0.2,
        "learning_rate": 0.01,
    }
    return Forecaster(**settings | changes).eval()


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


def action_detector(stream="rgb", aggregator="conv", **changes):
    torch.manual_seed(0)
    settings = preset("model/ssd") | preset("model/act") | {"top_down": 16, "frames": 3}
    del settings["defaults"]
    settings |= {"anchor_sizes": [10, 20, 40, 80], "classes": ["sit", "stand"]} | changes
    return ActionDetector(
        backbone=backbone_settings("tiny"), stream=stream, aggregator=aggregator, **settings
    )


def lively_act(**changes):
    """As `lively`."""
    model = action_detector(**changes)
    network = model.network
    with torch.no_grad():
        for seed in range(30):
            pair = np.stack([picture(seed), picture(seed + 99)])
            features = network.features(torch.tensor(np.tile(pair, network.backbone.images)))
            network.aggregate([features] * network.frames)
        for head in network.heads:
            head.weight *= 20
            head.bias.view(-1, network.width)[:, network.offsets] -= 0.5
    return model.eval()


def texture(size=(64, 96), seed=0):
    """A picture smooth enough for optical flow."""
    smooth = gaussian_filter(picture(seed, size).astype(float), (2, 2, 0), mode="wrap")
    return (128 + 5 * (smooth - 128)).clip(0, 255).astype(np.uint8)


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
