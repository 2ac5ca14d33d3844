"""What both feedback studies do alike on the way: footage → train → closed loop → score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from vidoubt.camera.budget import check_bandwidth, worst_error
from vidoubt.camera.policies import PER_BIT, RANKING, THRESHOLDS
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.records import MODALITIES, CameraSet
from vidoubt.data.records import SPLITS
from vidoubt.errors import InputError
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.dataset import data_arguments, open_data
from vidoubt.studies.feedback.borders import compared
from vidoubt.studies.feedback.detector import DetectorSource
from vidoubt.studies.feedback.settings import settled
from vidoubt.studies.networks import EpochLogger, refuse_seen
from vidoubt.studies.origin import describe_origin
from vidoubt.studies.settings import check_batches

_SAMPLING = {"model": ["dropout", "trials"], "moments": ["dropout"], "data": ["trials"], "none": []}


class LoopStudy(ABC):
    def __init__(self, config: dict[str, Any]) -> None:
        check_batches(config["trainer"], least=2)  # for batch norm
        self._config = settled(config)
        self._cache = StageCache(Path(config["cache_dir"]))
        self._data = open_data(**data_arguments(config), kinds=(CameraSet,))
        if not self._data.videos["held_out"]:
            raise InputError("data has no held_out video. Give more, or change data.shares.")
        self._detectors = self._open_detectors()
        self._sensor = self._sensor_arguments()
        self._check_bandwidth()

    @property
    def idle_keys(self) -> tuple[str, ...]:
        is_given = all(each.given for each in self._detectors)
        return ("backbone", "model", "aggregator") if is_given else ()

    def check_files(self) -> None:
        held_out = self._held_out
        for detector in self._detectors:
            detector.prepare()
            if detector.given:
                self._check_suits(held_out.path, detector.model)

    def origin(self) -> dict[str, Any]:
        return describe_origin(self._config, self._data.files, self._cache)

    @abstractmethod
    def _open_detectors(self) -> Sequence[DetectorSource]: ...

    def _trained(
        self, detector: DetectorSource, on_epoch: EpochLogger
    ) -> tuple[Artifact, dict[str, Any]]:
        """Its checkpoint and its settings."""
        checkpoint = detector.checkpoint(on_epoch)
        model = detector.describe(checkpoint)
        self._check_suits(self._held_out.path, model)
        return checkpoint, model

    def _watching(self, *observer_keys: str) -> dict[str, Any]:
        """The arguments of a stage that runs the camera.

        Settings that this job does not read are left out, so that jobs alike share the stage.
        """
        config = self._config
        observer = ["uncertainty", *observer_keys, *_SAMPLING[config["uncertainty"]]]
        return {
            "dataset": data_arguments(config),
            "observer": {name: config[name] for name in observer}
            | {name: config["trainer"][name] for name in ("accelerator", "precision")},
            "sensor": self._sensor,
            "noise": float(config["noise"]),
            **{name: config[name] for name in ("suppression", "regions", "seed")},
        }

    def _steering(self) -> dict[str, Any]:
        """What a loop takes besides."""
        policy, mbps = self._config["policy"], self._mbps
        keys = ["name", "scale", *(() if mbps else THRESHOLDS[policy["name"]])]
        keys += ["thrift"] * (policy["name"] in PER_BIT)
        return {"policy": {k: policy[k] for k in keys}, "mbps": mbps, "film": self._config["film"]}

    @property
    def _mbps(self) -> float | None:
        """The bandwidth to hold. A baseline in the same sweep, which keeps no region, has none."""
        name, mbps = (self._config["policy"][key] for key in ("name", "mbps"))
        if mbps is None or not THRESHOLDS[name]:
            return None
        if name not in RANKING:
            raise InputError(f"policy.mbps sets one threshold: use one of {', '.join(RANKING)}.")
        return float(mbps)

    def _check_bandwidth(self) -> None:
        if mbps := self._mbps:
            wanted = ["video", "fps", "rows", "columns"]
            videos = read_table(self._held_out.path / "frames.parquet", wanted).drop_duplicates()
            for video, fps, rows, columns in videos.itertuples(index=False):
                check_bandwidth(mbps, Sensor(**self._sensor).bit_costs((rows, columns)), fps, video)

    def _score(self, stage: str, loop: Artifact, classes: list[str], threshold: float) -> Path:
        """`classes` are the detector's, and `threshold` its choice on validation data."""
        host = self._config["host"]
        arguments = {
            "held_out": self._held_out,
            "loop": loop,
            "classes": list(self._data.classes),
            "detector_classes": classes,
            **host,
            "threshold": threshold if host["threshold"] is None else host["threshold"],
        }
        return self._cache.get(stage, arguments).path

    def _findings(self, loop: Artifact, scored: Path) -> dict[str, Any]:
        """The fields that every outcome of a loop has, but for the checkpoint."""
        config, host = self._config, self._config["host"]
        filmed = self._data.videos["held_out"][: config["film"]["videos"]]
        metrics = read_record(scored / "metrics.json")
        if mbps := self._mbps:
            frames = read_table(self._held_out.path / "frames.parquet", ["run", "fps"])
            frames["bits"] = read_table(loop.path / "sent.parquet")["bits"]
            metrics["mbps_error"] = worst_error(frames, mbps, self._sensor["temporal"])
        return {
            "metrics": metrics,
            "policy": config["policy"]["name"],
            "ap_rule": f"{host['ap_rule']} AP at IoU {host['min_iou']}",
            "films": {video.name: loop.path / f"sent_{i}.mp4" for i, video in enumerate(filmed)},
            **{name: read_table(scored / f"{name}.parquet") for name in ("replicates", "timeline")},
        }

    @cached_property
    def _content(self) -> Artifact:
        config, roles = self._config, ["held_out"]
        if not all(each.given for each in self._detectors):
            roles = [*SPLITS]
        elif config["policy"]["name"] == "learned" and not config["quality"]["file"]:
            roles = ["validation", "held_out"]
        return compared(self._cache, config, self._data, roles)

    @cached_property
    def _held_out(self) -> Artifact:
        arguments = {
            "dataset": data_arguments(self._config),
            "places": self._content.file("places.parquet"),
        }
        stage = f"{__package__}.held_out.read_held_out"
        return self._cache.get(stage, arguments, files=self._data.files)

    def _sensor_arguments(self) -> dict[str, Any]:
        sensor, available = self._config["sensor"], list(self._data.modalities)
        first = self._config["policy"]["modality"] or sensor["modality"] or available[0]
        has_feedback = self._config["policy"]["name"] != "none"
        read = [first]
        if has_feedback and sensor["alternate"]:
            read += [name for name in MODALITIES if name != first]
        if missing := [name for name in read if name not in available]:
            cause = f"Reading {first}" if first in missing else "Modality control"
            raise InputError(f"{cause} needs {missing[0]} frames, and data has only {available}.")
        steps = {
            name: sensor[f"n_{name}"] if has_feedback and sensor[name] else 1
            for name in ("spatial", "temporal")
        }
        return {"modalities": read, **steps}

    def _check_suits(self, held_out: Path, model: dict[str, Any]) -> None:
        labels = read_table(held_out / "truth.parquet", ["label"])["label"].unique()
        if unknown := {self._data.classes[label] for label in labels} - set(model["classes"]):
            raise InputError(
                f"The checkpoint knows the classes {model['classes']}, but the labels also have "
                f"{sorted(unknown)}. Leave those out of data.classes, or train on them."
            )
        frames = read_table(held_out / "frames.parquet").query("is_labelled")
        for video, rows in frames.groupby("video"):
            for _, prints in rows.filter(like="_print").items():
                refuse_seen("The detector", model["trained_on"], str(video), prints)
