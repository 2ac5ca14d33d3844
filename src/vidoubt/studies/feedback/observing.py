"""The observer of a job: a trained SSD, or the user's own detector."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.merging import NMS
from vidoubt.boxes.own import OwnObserver
from vidoubt.models.detector import Detector
from vidoubt.models.observer import Observer
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import write_record
from vidoubt.studies.building import build

_OWN_THRESHOLD = 0.5


def open_observer(
    *, detector: Path | dict[str, Any], observer: dict[str, Any], suppression: dict[str, Any]
) -> tuple[Callable[[RGBImage], Observation], Sequence[str]]:
    """From a checkpoint or a `_target_`. Also gives the detector's classes."""
    limits = NMS(**suppression)
    if isinstance(detector, Path):
        trained = Detector.load(detector)
        return Observer(trained, suppression=limits, **observer), trained.classes
    own = build(detector)
    return OwnObserver(own, limits), own.classes


def restarted(observe: Callable[[RGBImage], Observation]) -> Callable[[RGBImage], Observation]:
    """For the next video. An SSD remembers nothing."""
    if isinstance(observe, OwnObserver):
        observe.restart()
    return observe


def signature(detector: Path | dict[str, Any], observer: dict[str, Any]) -> dict[str, str]:
    """What a quality model must have been fitted for, or its features mean something else."""
    if not isinstance(detector, Path):
        return {"detector": detector["_target_"], "uncertainty": "its own"}
    dropout = f"dropout={observer['dropout']}" if "dropout" in observer else None
    digest = file_digest(detector)[:12]
    return {"detector": f"checkpoint {digest}", "uncertainty": dropout or observer["uncertainty"]}


def describe_own(folder: Path, *, detector: dict[str, Any]) -> None:
    """A stage: what a checkpoint would say of itself."""
    _, classes = open_observer(detector=detector, observer={}, suppression={})
    record = {"classes": list(classes), "threshold": _OWN_THRESHOLD, "trained_on": []}
    write_record(folder / "model.json", record)
