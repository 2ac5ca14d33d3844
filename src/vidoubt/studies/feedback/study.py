"""The chain of stages: footage → train → closed loop → score."""

from functools import cached_property
from pathlib import Path
from typing import Any

from vidoubt.camera.policies import THRESHOLDS
from vidoubt.data.footage.records import MODALITIES, Footage
from vidoubt.errors import InputError
from vidoubt.models.placement import check_uncertainty
from vidoubt.report.feedback.outcome import FeedbackOutcome
from vidoubt.store.cache import Artifact, StageCache
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.dataset import data_arguments, open_data
from vidoubt.studies.feedback.detector import DetectorSource
from vidoubt.studies.feedback.settings import check_settings
from vidoubt.studies.networks import EpochLogger, refuse_seen


class Feedback:
    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        self._cache = StageCache(Path(config["cache_dir"]))
        check_settings(config)
        self._data = open_data(**data_arguments(config), kinds=(Footage,))
        if not self._data.videos["held_out"]:
            raise InputError("data has no held_out video. Give more, or change data.shares.")
        self._detector = DetectorSource(config, self._data, self._cache)
        check_uncertainty(config["uncertainty"], config["dropout"], self._detector.model)
        self._sensor = self._sensor_arguments()
        self.idle_keys = ("backbone", "model") if self._detector.given else ()

    def check_files(self) -> None:
        held_out = self._held_out
        self._detector.prepare()
        if self._detector.given:
            self._check_suits(held_out.path, self._detector.model)

    def run(self, on_epoch: EpochLogger) -> FeedbackOutcome:
        config, host = self._config, self._config["host"]
        checkpoint = self._detector.checkpoint(on_epoch)
        model = self._detector.describe(checkpoint)
        self._check_suits(self._held_out.path, model)
        loop = self._loop(checkpoint)
        scored = self._cache.get(
            f"{__package__}.score.score_loop",
            {
                "held_out": self._held_out,
                "loop": loop,
                "classes": list(self._data.classes),
                "detector_classes": model["classes"],
                **host,
                "threshold": model["threshold"] if host["threshold"] is None else host["threshold"],
            },
        ).path
        filmed = self._data.videos["held_out"][: config["film"]["videos"]]
        return FeedbackOutcome(
            metrics=read_record(scored / "metrics.json"),
            checkpoint=str(checkpoint.path),
            policy=config["policy"]["name"],
            ap_rule=f"{host['ap_rule']} AP at IoU {host['min_iou']}",
            films={video.name: loop.path / f"sent_{i}.mp4" for i, video in enumerate(filmed)},
            **{name: read_table(scored / f"{name}.parquet") for name in FeedbackOutcome.TABLES},
        )

    @cached_property
    def _held_out(self) -> Artifact:
        arguments = {"dataset": data_arguments(self._config)}
        stage = f"{__package__}.held_out.read_held_out"
        return self._cache.get(stage, arguments, files=self._data.files)

    def _loop(self, checkpoint: Artifact) -> Artifact:
        """Settings that this job does not read are left out, so that jobs alike share a loop."""
        config, policy = self._config, self._config["policy"]
        thresholds = {name: policy[name] for name in THRESHOLDS[policy["name"]]}
        sampling = {"model": ["dropout", "trials"], "data": ["trials"], "none": []}
        observer = ["uncertainty", "merge", "cluster_iou", *sampling[config["uncertainty"]]]
        return self._cache.get(
            f"{__package__}.loop.close_loop",
            {
                "dataset": data_arguments(config),
                "checkpoint": checkpoint,
                "observer": {name: config[name] for name in observer}
                | {name: config["trainer"][name] for name in ("accelerator", "precision")},
                "sensor": self._sensor,
                "policy": {"name": policy["name"], "scale": policy["scale"], **thresholds},
                "noise": float(config["noise"]),
                **{name: config[name] for name in ("suppression", "regions", "film", "seed")},
            },
            files=self._data.files,
        )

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
