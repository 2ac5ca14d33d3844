"""What the command line asks of a study."""

import pkgutil
from typing import Any, Protocol

from vidoubt.report.job import Outcome
from vidoubt.studies.networks import EpochLogger

_STUDIES = {
    "segment_quality": "vidoubt.studies.segment_quality.study.SegmentQuality",
    "feedback": "vidoubt.studies.feedback.study.Feedback",
    "action_feedback": "vidoubt.studies.action_feedback.study.ActionFeedback",
}


class Study(Protocol):
    """Construction checks all that can be known without opening the frames."""

    @property
    def idle_keys(self) -> tuple[str, ...]:
        """Keys that change nothing in this job, so a sweep need not vary them."""

    def check_files(self) -> None:
        """Open every frame. The work is cached, and so not lost."""

    def run(self, on_epoch: EpochLogger) -> Outcome: ...

    def origin(self) -> dict[str, Any]:
        """The data's fingerprint, and the cache entries that `run` used."""


def open_study(config: dict[str, Any]) -> Study:
    """Imports only the study that is asked for."""
    return pkgutil.resolve_name(_STUDIES[config["study"]])(config)
