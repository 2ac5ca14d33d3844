"""What the command line asks of a study."""

import pkgutil
from typing import Any, Protocol

from vidoubt.report.job import Outcome
from vidoubt.studies.device import choose_device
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


def open_on_device(config: dict[str, Any]) -> tuple[Study, dict[str, str] | None]:
    """On the machine that is to run it. There is no device if none of our networks runs."""
    study = open_study(config)
    if config.get("detector") or "trainer" in study.idle_keys:
        return study, None
    device = choose_device(config)
    return open_study(config | {"trainer": config["trainer"] | device}), device
