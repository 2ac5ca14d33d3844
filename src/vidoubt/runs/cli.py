"""The `vidoubt` command. What takes long to import waits until a job needs it."""

import sys
from typing import Any, ClassVar

import hydra
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from vidoubt.errors import InputError


class Launch(Callback):
    """Checks a sweep before its first job, and keeps what its summary needs."""

    config: ClassVar[DictConfig | None] = None
    time: ClassVar[str]
    job_count: ClassVar[int]

    def on_run_start(self, config: DictConfig, **_: Any) -> None:
        self._start(config)

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        self._start(config)

    def _start(self, config: DictConfig) -> None:
        from vidoubt.runs.preflight import check_launch

        # Hydra turns a callback's exceptions into warnings, and carries on.
        try:
            Launch.job_count = check_launch(config)
        except Exception as error:
            raise _Refused from error
        # Resolving the launch's time now hands it on to every job.
        Launch.config, Launch.time = config, config.launch


class _Refused(BaseException):
    """Carries its cause past Hydra's handlers."""


@hydra.main(config_path="pkg://vidoubt.conf", config_name="config", version_base="1.3")
def _job(config: DictConfig) -> None:
    from vidoubt.runs.job import run_job

    run_job(config)


def main() -> None:
    Launch.config = None
    try:
        _job()
    except _Refused as refusal:
        if not isinstance(refusal.__cause__, InputError | OSError):
            raise
        sys.exit(f"Error: {refusal.__cause__}")
    if Launch.config is not None:
        from vidoubt.runs.summary import summarise

        sys.exit(summarise(Launch.config, Launch.time, Launch.job_count))
