"""What both feedback studies do alike on the way: dataset → train → closed loop → score."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from vidoubt.camera.budget import check_bandwidth, worst_error
from vidoubt.camera.policies import PER_BIT, RANKING, THRESHOLDS
from vidoubt.camera.sensor import Sensor
from vidoubt.data.footage.records import MODALITIES, CameraSet
from vidoubt.data.records import SPLITS
from vidoubt.errors import InputError
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.config import Idle
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.device import Device
from vidoubt.studies.feedback.config import LoopConfig
from vidoubt.studies.feedback.held_out import read_held_out
from vidoubt.studies.feedback.network import DetectorSource, detector_device
from vidoubt.studies.feedback.outcome import LoopOutcome
from vidoubt.studies.leaks import compare_videos, refuse_seen
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.study import Direction, Study

_SAMPLING = {"model": ["dropout", "trials"], "moments": ["dropout"], "data": ["trials"], "none": []}


class LoopStudy[Config: LoopConfig](Study[Config]):
    objectives: ClassVar[dict[str, Direction]] = {
        **dict.fromkeys(("val_map", "val_sampled_map", "val_video_map_*"), "maximize"),
        **dict.fromkeys(("val_mota", "val_hota", "val_idf1", "val_*_auroc"), "maximize"),
        "val_mbps": "minimize",
    }

    @cached_property
    def data(self) -> DataSource:
        config = self.config
        return DataSource(config.data, config.limit.videos, config.limit.frames, config.launch)

    @cached_property
    def device(self) -> Device | None:
        return detector_device(self.config, self.cache) if self._detectors else None

    def idle_keys(self) -> list[Idle]:
        return [*self.config.idle_keys(), *self.data.idle_keys()]

    @classmethod
    def sweep_settings(cls, jobs: Sequence[Self]) -> dict[str, str]:
        """One pass beside MC dropout samples would pass for an effect of the swept key."""
        methods = {job.config.method for job in jobs if job.config.uncertainty == "auto"}
        return {"uncertainty": "model"} if len(methods) > 1 else {}

    def check_settings(self) -> None:
        self.config.check_training()

    def check_data(self) -> None:
        if not self._dataset.videos["held_out"]:
            raise InputError("data has no held_out video. Give more, or change data.shares.")
        for detector in self._detectors:
            detector.check_data()
        sensor = Sensor(**self._sensor)
        if mbps := self._mbps:
            wanted = ["video", "fps", "rows", "columns"]
            videos = read_table(self._held_out / "frames.parquet", wanted).drop_duplicates()
            for video, fps, rows, columns in videos.itertuples(index=False):
                check_bandwidth(mbps, sensor.bit_costs((rows, columns)), fps, video)

    def prepare(self) -> None:
        held_out = self._held_out
        for detector in self._detectors:
            detector.prepare()
            if detector.given:
                self._check_suits(held_out, detector.model)

    def media(self, outcome: LoopOutcome) -> dict[str, Any]:
        from vidoubt.studies.feedback.media import media

        return media(outcome)

    @abstractmethod
    def _open_detectors(self) -> Sequence[DetectorSource]: ...

    @cached_property
    def _detectors(self) -> Sequence[DetectorSource]:
        return self._open_detectors()

    @cached_property
    def _dataset(self) -> CameraSet:
        return self.data.open(CameraSet)

    def _trained(self, detector: DetectorSource, logger: JobLogger) -> tuple[Path, dict[str, Any]]:
        """Its checkpoint and its settings."""
        checkpoint = detector.checkpoint(logger)
        model = detector.describe(checkpoint)
        self._check_suits(self._held_out, model)
        return checkpoint, model

    def _watching(self, **observer: Any) -> dict[str, Any]:
        """The arguments of a stage that runs the camera.

        Settings that this job does not read are left out, so that jobs alike share the stage.
        """
        config = self.config
        sampling = {"dropout": config.dropout, "trials": config.samples}
        observer |= {name: sampling[name] for name in _SAMPLING[config.method]}
        return {
            "data": self.data,
            "observer": {"uncertainty": config.method, **observer, **(self.device or {})},
            "sensor": self._sensor,
            "noise": config.noise,
            "suppression": config.suppression,
            "regions": config.regions,
            "seed": config.seed,
        }

    def _steering(self) -> dict[str, Any]:
        """What a loop takes besides."""
        policy: Mapping[str, Any] = self.config.policy
        keys = ["name", "scale", *(() if self._mbps else THRESHOLDS[policy["name"]])]
        keys += ["thrift"] * (policy["name"] in PER_BIT)
        return {
            "policy": {k: policy[k] for k in keys},
            "mbps": self._mbps,
            "film": self.config.film,
        }

    @property
    def _mbps(self) -> float | None:
        """The bandwidth to hold. A baseline in the same sweep, which keeps no region, has none."""
        name, mbps = self.config.policy["name"], self.config.policy["mbps"]
        if mbps is None or not THRESHOLDS[name]:
            return None
        if name not in RANKING:
            raise InputError(f"policy.mbps sets one threshold: use one of {', '.join(RANKING)}.")
        return mbps

    def _score(
        self, stage: Callable[..., None], loop: Path, classes: list[str], threshold: float
    ) -> Path:
        """`classes` are the detector's, and `threshold` its choice on validation data."""
        host = self.config.host
        return self.cache.run(
            stage,
            held_out=self._held_out,
            loop=loop,
            classes=list(self._dataset.classes),
            detector_classes=classes,
            **host | {"threshold": threshold if host["threshold"] is None else host["threshold"]},
        )

    def _findings(self, loop: Path, scored: Path) -> dict[str, Any]:
        """The fields that every outcome of a loop has, but for the checkpoint."""
        config, host = self.config, self.config.host
        filmed = self._dataset.videos["held_out"][: config.film["videos"]]
        metrics = read_record(scored / "metrics.json")
        if mbps := self._mbps:
            frames = read_table(self._held_out / "frames.parquet", ["run", "fps"])
            frames["bits"] = read_table(loop / "sent.parquet")["bits"]
            metrics["mbps_error"] = worst_error(frames, mbps, self._sensor["temporal"])
        return {
            "metrics": metrics,
            "policy": config.policy["name"],
            "ap_rule": f"{host['ap_rule']} AP at IoU {host['min_iou']}",
            "films": {video.name: loop / f"sent_{i}.mp4" for i, video in enumerate(filmed)},
            **{name: read_table(scored / f"{name}.parquet") for name in ("replicates", "timeline")},
        }

    @cached_property
    def _content(self) -> Path:
        """Only the splits that a job uses are decoded."""
        config, splits = self.config, ["held_out"]
        if not all(each.given for each in self._detectors):
            splits = [*SPLITS]
        elif self._learns_quality:
            splits = ["validation", "held_out"]
        model: Mapping[str, Any] = config.model
        return self.cache.run(
            compare_videos,
            data=self.data,
            splits=splits,
            least_run=model.get("frames", 1),
            by_content=config.compare_frames,
        )

    @property
    def _learns_quality(self) -> bool:
        return False

    @property
    def _data_apart(self) -> DataSource:
        """The data, less the frames at which one split borders on another."""
        return self.data.without(read_record(self._content / "borders.json")["dropped"])

    @cached_property
    def _held_out(self) -> Path:
        return self.cache.run(
            read_held_out, data=self.data, places=self._content / "places.parquet"
        )

    @cached_property
    def _sensor(self) -> dict[str, Any]:
        sensor, policy, available = self.config.sensor, self.config.policy, self._dataset.modalities
        first = policy["modality"] or sensor["modality"] or available[0]
        has_feedback = policy["name"] != "none"
        read = [first]
        if has_feedback and sensor["alternate"]:
            read += [name for name in MODALITIES if name != first]
        if missing := [name for name in read if name not in available]:
            cause = f"Reading {first}" if first in missing else "Modality control"
            raise InputError(
                f"{cause} needs {missing[0]} frames, and data has only {[*available]}."
            )
        return {
            "modalities": read,
            "spatial": sensor["n_spatial"] if has_feedback and sensor["spatial"] else 1,
            "temporal": sensor["n_temporal"] if has_feedback and sensor["temporal"] else 1,
        }

    def _check_suits(self, held_out: Path, model: Mapping[str, Any]) -> None:
        labels = read_table(held_out / "truth.parquet", ["label"])["label"].unique()
        if unknown := {self._dataset.classes[label] for label in labels} - set(model["classes"]):
            raise InputError(
                f"The checkpoint knows the classes {model['classes']}, but the labels also have "
                f"{sorted(unknown)}. Leave those out of data.classes, or train on them."
            )
        frames = read_table(held_out / "frames.parquet").query("is_labelled")
        for video, rows in frames.groupby("video"):
            for _, prints in rows.filter(like="_print").items():
                refuse_seen("The detector", model["trained_on"], str(video), prints)
