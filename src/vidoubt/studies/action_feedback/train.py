"""Stage: train one stream of the action detector."""

from functools import partial
from pathlib import Path
from typing import Any

from vidoubt.data.archive import open_camera_archive
from vidoubt.data.windows import WholeWindows, WindowCrops, Windows
from vidoubt.models.action_detector import ActionDetector
from vidoubt.studies.feedback.train import fit_detector
from vidoubt.training.ddp import on_each_device


@on_each_device
def train_action_detector(folder: Path, *, frames: Path, **settings: Any) -> None:
    model, trainer = settings["model"], settings["trainer"]
    if model["stream"] == "flow":  # The first layers were pretrained on colour, not on motion.
        settings["backbone"] = settings["backbone"] | {"frozen": []}
    with open_camera_archive(frames) as videos:
        settings["model"] = model | {"knows_stored_flow": bool(videos["train"][0].read_flow)}
        training, validation = (
            Windows(videos[role], frames=model["frames"], stream=model["stream"])
            for role in ("train", "validation")
        )
        crops = partial(WindowCrops, training, key_frames=trainer["key_frames"] or model["frames"])
        whole = WholeWindows(validation, trainer["validation_frames"])
        fit_detector(folder, ActionDetector, videos["train"], crops, whole, **settings)
