"""Stage: look at a checkpoint. Being cached, it spares a finished job torch."""

from pathlib import Path

from vidoubt.models.detector import Detector
from vidoubt.store.formats import write_record


def describe_detector(folder: Path, *, checkpoint: Path) -> None:
    write_description(folder, Detector.load(checkpoint))


def write_description(folder: Path, detector: Detector) -> None:
    write_record(
        folder / "model.json", {**detector.hparams, "threshold": float(detector.threshold)}
    )
