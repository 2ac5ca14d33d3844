"""The feedback imager with ACT. Each stream is a network of its own, so fusing trains nothing."""

from pathlib import Path
from statistics import fmean
from typing import Any

from vidoubt.data.footage.stored_flow import with_stored_flow
from vidoubt.errors import InputError
from vidoubt.models.placement import (
    ACT_PLACEMENTS,
    STREAMS,
    check_fusion,
    check_uncertainty,
    sampled_placements,
)
from vidoubt.store.formats import read_record, read_table
from vidoubt.studies.action_feedback.settings import check_settings
from vidoubt.studies.dataset import data_arguments
from vidoubt.studies.feedback.chain import LoopStudy
from vidoubt.studies.feedback.detector import DetectorSource, Recipe
from vidoubt.studies.feedback.outcome import ActionOutcome
from vidoubt.studies.networks import EpochLogger
from vidoubt.studies.settings import given_file

_USUAL_FLOW_FOLDER = "FlowBrox04"
_CHECKPOINT_KEYS = {"rgb": "checkpoint", "flow": "flow_checkpoint"}


class ActionFeedback(LoopStudy):
    def __init__(self, config: dict[str, Any]) -> None:
        check_settings(config)
        self._streams = STREAMS[config["stream"]]
        super().__init__(config)
        if self._sensor["modalities"] != ["rgb"]:
            raise InputError(
                "The action detector reads rgb frames alone, with no modality control."
            )

    def run(self, on_epoch: EpochLogger) -> ActionOutcome:
        def on_flow_epoch(epoch: dict[str, float]) -> None:
            on_epoch({key if key == "epoch" else f"flow_{key}": epoch[key] for key in epoch})

        config, checkpoints, models = self._config, {}, []
        for stream, detector in zip(self._streams, self._detectors, strict=True):
            logger = on_epoch if stream == "rgb" else on_flow_epoch
            checkpoints[stream], model = self._trained(detector, logger)
            models.append(model)
        # Stored flow shows whole, clean frames, which only an open loop's host has seen.
        is_open = config["policy"]["name"] == "none" and not config["noise"]
        folder = self._flow_folder if is_open and models[-1]["knows_stored_flow"] else None
        tubes = {name: config[name] for name in ("tubelet_iou", "tubes")}
        loop = self._cache.get(
            f"{__package__}.loop.close_action_loop",
            self._watching() | self._steering() | checkpoints | tubes | {"flow_folder": folder},
            files=with_stored_flow(self._data, folder, ["held_out"]).files,
        )
        threshold = fmean(model["threshold"] for model in models)
        stage = f"{__package__}.score.score_actions"
        scored = self._score(stage, loop, models[0]["classes"], threshold)
        findings = self._findings(loop, scored)
        findings["metrics"] |= read_record(loop.path / "costs.json")
        paths = {stream: str(checkpoint.path) for stream, checkpoint in checkpoints.items()}
        return ActionOutcome(
            checkpoint=paths.get("rgb"),
            flow_checkpoint=paths.get("flow"),
            flow=("stored images" if folder else "DIS") if "flow" in paths else None,
            tubes=read_table(scored / "tubes.parquet"),
            stills=read_table(loop.path / "stills.parquet"),
            **findings,
        )

    def check_files(self) -> None:
        if folder := self._flow_folder:
            self._cache.get(
                f"{__package__}.prepare.try_stored_flow",
                {"dataset": data_arguments(self._config), "flow_folder": folder},
                files=with_stored_flow(self._data, folder, ["held_out"]).files,
            )
        super().check_files()

    @property
    def _flow_folder(self) -> str | None:
        """Where the data has stored flow, if this job has a use for it."""
        root, name = self._config["data"].get("root"), self._config["flow_folder"]
        if not (root and name and "flow" in self._streams):
            return None
        folder = Path(str(root)).expanduser() / Path(name).expanduser()
        if not folder.is_dir() and name != _USUAL_FLOW_FOLDER:
            raise InputError(f"flow_folder: {folder} is not a folder.")
        return str(folder) if folder.is_dir() else None

    def _open_detectors(self) -> list[DetectorSource]:
        config = self._config
        if any(config[key] for key in _CHECKPOINT_KEYS.values()):
            for stream in self._streams:
                if not config[key := _CHECKPOINT_KEYS[stream]]:
                    raise InputError(
                        f"stream={config['stream']} needs {key}=FILE. An rgb network goes in "
                        "checkpoint, and a flow one in flow_checkpoint; with neither, both train."
                    )
        sources = list(map(self._open_detector, self._streams))
        if sources[0].given:
            check_fusion([source.model for source in sources])
        return sources

    def _open_detector(self, stream: str) -> DetectorSource:
        config, key = self._config, _CHECKPOINT_KEYS[stream]
        given = given_file(key, config[key])
        folder = self._flow_folder if stream == "flow" and not given else None
        recipe = Recipe(
            prepare=f"{__package__}.prepare.prepare_clips",
            train=f"{__package__}.train.train_action_detector",
            describe=f"{__package__}.given.describe_action_detector",
            preparation={
                "stored_frames": config["trainer"]["stored_frames"],
                "flow_folder": folder,
            },
            model=config["model"] | {"stream": stream, "aggregator": config["aggregator"]},
            files=with_stored_flow(self._data, folder, ["train", "validation"]).files,
        )
        source = DetectorSource(config, self._data, self._cache, recipe, given)
        if (own := source.model["stream"]) != stream:
            raise InputError(f"{key} is a {own} network. Give it as {_CHECKPOINT_KEYS[own]}.")
        for placement in sampled_placements(config["dropout"]):
            check_uncertainty(ACT_PLACEMENTS, config["uncertainty"], placement, source.model)
        return source
