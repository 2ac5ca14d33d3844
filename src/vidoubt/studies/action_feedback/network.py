"""How a job gets each stream's action detector: from the user's checkpoint, or by training."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Interval

from vidoubt.bounds import Count
from vidoubt.data.footage.records import CameraSet
from vidoubt.errors import InputError
from vidoubt.models.placement import ACT_PLACEMENTS, STREAMS
from vidoubt.store.cache import StageCache
from vidoubt.studies.config import Idle, parse
from vidoubt.studies.feedback.network import (
    AnyDetectorConfig,
    AnyModelConfig,
    AnyTrainerConfig,
    DetectorSource,
)
from vidoubt.studies.network_config import given_file

Placement = Literal["none", "spatial", "temporal", "all"]

_CHECKPOINT_KEYS = {"rgb": "checkpoint", "flow": "flow_checkpoint"}


class ACTConfig(AnyModelConfig):
    frames: Count
    train_dropout: str
    spatial_share: Annotated[float, Interval(gt=0, le=1)]


class ACTTrainerConfig(AnyTrainerConfig):
    key_frames: Count | None
    stored_frames: Count


@dataclass(frozen=True, kw_only=True)
class ActionDetectorConfig(AnyDetectorConfig):
    model: ACTConfig
    trainer: ACTTrainerConfig
    stream: Literal["rgb", "flow", "fused"]
    aggregator: Literal["conv", "mean", "lstm"]
    flow_checkpoint: str | None
    flow_init_from: str | None

    def check_model_choice(self) -> None:
        advice = "Choose a model= that suits the action_feedback study"
        if "context" in self.model and "model" not in self.code:
            raise InputError(f"{advice}: this one forecasts.")
        if (placement := self.model["train_dropout"]) == "backbone":
            raise InputError(f"{advice}: model.train_dropout=backbone is only for the SSD.")
        parse(Placement, placement, "model.train_dropout")  # type: ignore[arg-type]

    def checkpoints(self) -> dict[str, str | None]:
        keys = (_CHECKPOINT_KEYS[stream] for stream in STREAMS[self.stream])
        return {key: getattr(self, key) for key in keys}

    def model_settings(self) -> list[dict[str, Any]]:
        return [self.stream_settings(stream) for stream in STREAMS[self.stream]]

    def stream_settings(self, stream: str) -> dict[str, Any]:
        return self.ours("model") | {"stream": stream, "aggregator": self.aggregator}

    def training_idle_keys(self, *, is_trained: bool) -> list[Idle]:
        streams, sites = STREAMS[self.stream], ACT_PLACEMENTS[self.model["train_dropout"]]
        flow_keys = "flow_checkpoint flow_init_from flow_folder"
        return [
            *super().training_idle_keys(is_trained=is_trained),
            Idle("flow" not in streams, flow_keys, "with stream=rgb", "stream"),
            Idle(not is_trained, "flow_init_from", "as no network is trained"),
            Idle(
                "rgb" not in streams and bool(self.flow_init_from),
                "init_from",
                "as flow_init_from is given",
            ),
            Idle("rgb" not in streams, "checkpoint backbone.frozen", "with stream=flow", "stream"),
            Idle(
                "spatial" not in sites,
                "model.spatial_share",
                "without spatial dropout in training",
                "model.train_dropout",
            ),
        ]


def act_source(
    config: ActionDetectorConfig,
    cache: StageCache,
    dataset: CameraSet,
    stream: str,
    frames: Callable[[], Path],
) -> DetectorSource:
    """`frames` gives the archive that this stream trains on."""
    key = _CHECKPOINT_KEYS[stream]
    given = given_file(key, getattr(config, key))
    if not given and (config.checkpoint or config.flow_checkpoint):
        raise InputError(
            f"stream={config.stream} needs {key}=FILE. An rgb network goes in "
            "checkpoint, and a flow one in flow_checkpoint; with neither, both train."
        )
    init_from = given_file("flow_init_from", config.flow_init_from) if stream == "flow" else None
    source = DetectorSource(
        config=config,
        cache=cache,
        dataset=dataset,
        given=given,
        init_from=init_from or given_file("init_from", config.init_from),
        settings=config.stream_settings(stream),
        frames=frames,
        prefix="detector" if stream == "rgb" else "flow_detector",
    )
    if (own := source.model["stream"]) != stream:
        raise InputError(f"{key} is a {own} network. Give it as {_CHECKPOINT_KEYS[own]}.")
    return source
