"""The two detectors that the loop can run: a trained SSD, and a user's own `detector=`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from vidoubt.arrays import RGBImage
from vidoubt.boxes.detections import Observation
from vidoubt.boxes.merging import NMS
from vidoubt.boxes.own import OwnObserver
from vidoubt.store.cache import StageCache
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import read_record, write_record
from vidoubt.studies.building import build
from vidoubt.studies.config import Node
from vidoubt.studies.own_networks import Code, load_network

type Observe = Callable[[RGBImage], Observation]

_OWN_THRESHOLD = 0.5


class Loaded(NamedTuple):
    classes: Sequence[str]
    start_video: Callable[[], Observe]
    """Gives an observer that remembers no earlier frame."""


class SSD(NamedTuple):
    """A trained SSD as a stage's argument. `sampling` has the keywords of `Observer`."""

    checkpoint: Path
    code: Code
    sampling: Mapping[str, Any]
    nms: NMS

    def load(self) -> Loaded:
        from vidoubt.models.detector import Detector
        from vidoubt.models.observer import Observer

        detector = load_network(Detector, self.checkpoint, self.code)
        observer = Observer(detector, suppression=self.nms, **self.sampling)
        return Loaded(detector.classes, lambda: observer)

    def identity(self) -> dict[str, str]:
        """Say what a quality model must have been fitted for, or its features would differ."""
        dropout = self.sampling.get("dropout")
        return {
            "detector": f"checkpoint {file_digest(self.checkpoint)[:12]}",
            "uncertainty": f"dropout={dropout}" if dropout else self.sampling["uncertainty"],
        }


class OwnDetector(NamedTuple):
    """A user's `BoxDetector` as a stage's argument."""

    node: Node
    nms: NMS

    def load(self) -> Loaded:
        detector = build(self.node, "detector")
        observer = OwnObserver(detector, self.nms)

        def start_video() -> Observe:
            observer.restart()
            return observer

        return Loaded(detector.classes, start_video)

    def identity(self) -> dict[str, str]:
        return {"detector": self.node["_target_"], "uncertainty": "its own"}


@dataclass
class OwnSource:
    """Stands where a `DetectorSource` does, for a detector that needs no training or checkpoint."""

    node: Node
    cache: StageCache
    given = True
    init_from = None
    trained_on = ()

    @cached_property
    def model(self) -> Mapping[str, Any]:
        return read_record(self.cache.run(describe_own, detector=self.node) / "model.json")

    def check_data(self) -> None:
        """Any data will do."""

    def prepare(self) -> None:
        """There is nothing to fetch."""


def describe_own(folder: Path, *, detector: Node) -> None:
    """Stage: build a user's detector, and record what a checkpoint would say of itself."""
    classes = list(OwnDetector(detector, NMS()).load().classes)
    record = {"classes": classes, "threshold": _OWN_THRESHOLD, "trained_on": []}
    write_record(folder / "model.json", record)
