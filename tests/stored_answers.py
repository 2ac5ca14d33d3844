"""What stored models answer to fixed inputs, in calls that every release understands."""

import numpy as np
import torch

from vidoubt.boxes.merging import NMS
from vidoubt.meta.fitted import FittedModel
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.action_observer import ActionObserver
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.observer import Observer

ONE_PASS = {
    "uncertainty": "none",
    "suppression": NMS(score_floor=1e-4),
    "accelerator": "cpu",
    "precision": "32-true",
}


def waves(*shape):
    """From 0 to 1, and the same under every version of NumPy."""
    return np.sin(np.arange(np.prod(shape)).reshape(shape) * 0.37) / 2 + 0.5


def meta_model(path):
    model = FittedModel.load(path)
    return np.ravel(model.predict(waves(8, *model.window_shape)))


def forecaster(path):
    frames = torch.tensor(waves(1, 3, 16, 16) * 3.9).to(torch.uint8)
    probs, stability = Forecaster.load(path).forecast(frames)
    return np.concatenate([probs[0, :, 5, 7], stability[0, :, 5, 7]])


def detector(path):
    observe = Observer(Detector.load(path), **ONE_PASS)
    return strongest(observe((waves(64, 80, 3) * 255).astype(np.uint8)).plain)


def action_detector(path):
    observe = ActionObserver(ActionDetector.load(path), **ONE_PASS)
    *_, last = map(observe, (waves(3, 64, 80, 3) * 255).astype(np.uint8))
    return strongest(last.sampled)


def strongest(found):
    return np.concatenate([np.sort(found.scores)[-3:], found.boxes[found.scores.argmax()]])


MODELS = {
    "forecaster.ckpt": forecaster,
    "detector.ckpt": detector,
    "action_detector.ckpt": action_detector,
    "segment_quality/0/meta_model.npz": meta_model,
    "segment_quality/1/meta_model.npz": meta_model,
    "mlp.npz": meta_model,
    "lstm.npz": meta_model,
    "feedback/1/quality.npz": meta_model,
}
