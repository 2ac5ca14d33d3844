"""The `vidoubt` command. What takes long to import waits until a job needs it."""

import re
import sys
from typing import Any, ClassVar

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from vidoubt.errors import InputError
from vidoubt.runs.review import run_review

_SHARED_KEY = re.compile(
    r"\+*(seed|cache_dir|workers|debug|logger|trainer\.(accelerator|precision))[=.]"
)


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
    if sys.argv[1:2] == ["review"]:
        sys.exit(run_review(sys.argv[2:]))
    error = _launch()
    if not error and Launch.config and Launch.config.then:
        sys.argv[1:] = _sequel(Launch.config)
        error = _launch()
    sys.exit(error)


def _launch() -> str | None:
    """Run the command in `sys.argv`. Returns what went wrong, if anything did."""
    Launch.config = None
    try:
        _job()
    except _Refused as refusal:
        if not isinstance(refusal.__cause__, InputError | OSError):
            raise
        return f"Error: {refusal.__cause__}"
    if Launch.config is None:
        return None
    from vidoubt.runs.summary import summarise

    return summarise(Launch.config, Launch.time, Launch.job_count)


def _sequel(config: DictConfig) -> list[str]:
    """The arguments for the experiment in `then`: those that any study takes, and a subfolder."""
    from vidoubt.runs.config import launch_folder

    shared = [each for each in config.hydra.overrides.task if _SHARED_KEY.match(each)]
    folder = QuotedString(str(launch_folder(config.hydra) / config.then), Quote.single)
    return ["-m", f"experiment={config.then}", *shared, f"hydra.sweep.dir={folder.with_quotes()}"]
