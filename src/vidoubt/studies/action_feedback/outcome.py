"""The outcome of an action-feedback job: a closed loop's, with tubes and a second stream."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from vidoubt.studies.feedback.outcome import LoopOutcome


@dataclass(frozen=True, kw_only=True)
class ActionOutcome(LoopOutcome):
    FILES = (*LoopOutcome.FILES, "tubes.parquet", "stills.parquet")

    flow_checkpoint: str | None
    flow: str | None
    """Where the flow came from, in words."""
    tubes: pd.DataFrame
    stills: pd.DataFrame
    """A few frames of each filmed video, as the sensor sent them."""

    @property
    def models(self) -> list[tuple[str, str]]:
        flow = [("Checkpoint", self.flow_checkpoint)] if self.flow_checkpoint else []
        return super().models + flow

    @property
    def details(self) -> dict[str, Any]:
        return super().details | {"flow_checkpoint": self.flow_checkpoint, "flow": self.flow}
