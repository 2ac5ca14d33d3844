"""The structured config of the feedback imager with ACT."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from vidoubt.bounds import Count, Fraction
from vidoubt.studies.action_feedback.network import ActionDetectorConfig, Placement
from vidoubt.studies.config import Idle
from vidoubt.studies.feedback.config import LoopConfig


class TubesConfig(TypedDict):
    """The arguments of `TubeLinker`."""

    link_iou: Fraction
    min_score: Fraction
    min_frames: Count
    tube_iou: Fraction
    any_class_iou: NotRequired[Fraction]
    class_iou: NotRequired[Fraction]
    most: NotRequired[Count]
    most_per_class: NotRequired[Count]
    patience: NotRequired[Count | None]


@dataclass(frozen=True, kw_only=True)
class ActionConfig(ActionDetectorConfig, LoopConfig):
    dropout: Literal[Placement, "apart"]
    flow_folder: str | None
    tubelet_iou: Fraction
    tubes: TubesConfig

    def idle_keys(self) -> list[Idle]:
        is_trained = not (self.checkpoint or self.flow_checkpoint)
        return [*self.training_idle_keys(is_trained=is_trained), *super().idle_keys()]
