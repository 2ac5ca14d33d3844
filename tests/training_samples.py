"""Tiny datasets and models to train on."""

import pandas as pd
from detectors import backbone_settings, picture
from samples import label_video

from vidoubt.data.footage.records import CameraSet, CameraVideo
from vidoubt.data.records import SPLITS, LabelSet, Video
from vidoubt.models.detector import Detector

BOX = {"track": 1, "label": 1, "x1": 30.0, "y1": 20.0, "x2": 50.0, "y2": 60.0, "ignored": False}


def label_set(frames=30):
    videos = {
        split: [Video(split, range(frames), label_video(frames, seed).__getitem__)]
        for seed, split in enumerate(SPLITS)
    }
    return LabelSet(classes=list("abcd"), videos=videos)


def camera_set(frames=4):
    """The second held-out video has no labels."""
    boxes = pd.DataFrame([{"frame": frame, **BOX} for frame in range(frames)])

    def video(name, targets=boxes.copy):
        return CameraVideo(
            name, range(frames), lambda at: {"rgb": picture(at)}, fps=30.0, read_targets=targets
        )

    videos = {split: [video(split)] for split in SPLITS}
    videos["held_out"].append(video("unlabelled", None))
    return CameraSet(classes=["person", "car"], modalities=["rgb"], videos=videos)


def small_detector(kind=Detector, **changes):
    settings = {
        "classes": ["person", "car"],
        "backbone": backbone_settings("tiny"),
        "top_down": 8,
        "anchor_sizes": [10, 20, 40, 80],
    }
    return kind(**settings | changes)
