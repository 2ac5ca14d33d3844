"""The structured config of the segment-quality study."""

from dataclasses import dataclass
from typing import Literal, TypedDict

from vidoubt.bounds import Count, Natural
from vidoubt.studies.config import Idle, Node
from vidoubt.studies.segment_quality.network import ForecasterConfig, Placement

FeatureSet = Literal["paper", "extended"]


class TrackerConfig(TypedDict):
    """The arguments of `SegmentTracker`, which checks their values."""

    c_near: float
    c_over: float
    c_dist: float
    c_lin: float
    lr: int
    track_all: bool


@dataclass(frozen=True, kw_only=True)
class SegmentConfig(ForecasterConfig):
    horizon: Count
    dropout: Placement
    trials: Count
    stability_reference: Literal["first", "last"]
    features: FeatureSet | Node
    cell_states: Natural | None
    history: Natural
    max_history: Natural
    baselines: list[Literal["naive", "entropy", "u", "u_history"]]
    tracker: TrackerConfig
    meta: Node
    baseline_meta: Node
    split: Node

    @property
    def feature_set(self) -> str:
        """The built-in features: `features` itself, or the `base` beside a user's `_target_`."""
        if isinstance(self.features, str):
            return self.features
        return self.features.get("base", "extended")

    @property
    def own_features(self) -> Node | None:
        """The config of a user's own features."""
        if isinstance(self.features, str):
            return None
        return {key: value for key, value in self.features.items() if key != "base"}

    def idle_keys(self) -> list[Idle]:
        baselines = set(self.baselines)
        return [
            Idle(self.dropout == "none", "trials", "with dropout=none", "dropout"),
            Idle(self.cell_states == 0, "stability_reference", "with cell_states=0", "cell_states"),
            # The u_history baseline and the saved meta model's monitor still track.
            Idle(self.history == 0, "tracker", "with history=0", only_swept=True),
            Idle(
                "u_history" not in baselines,
                "max_history",
                "without the u_history baseline",
                only_swept=True,
            ),
            Idle(baselines <= {"naive"}, "baseline_meta", "with these baselines", "baselines"),
        ]
