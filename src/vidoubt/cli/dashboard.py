"""Where a job's results go besides its folder."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidoubt.report.job import Outcome
from vidoubt.studies.rules import check_names

if TYPE_CHECKING:
    from vidoubt.report.page import Report

_USUAL_KEYS = ("mode", "project", "entity", "tags")


class Logger:
    """Logs nothing, as `logger=none` asks."""

    def log_epoch(self, epoch: Mapping[str, float]) -> None:
        """May be given an epoch twice: as it is trained, and as it is read from the cache."""

    def log_outcome(self, outcome: Outcome, provenance: Mapping[str, Any]) -> None: ...

    def log_report(self, report: Report) -> None: ...


def check_logger(logger: Mapping[str, Any]) -> None:
    """Its keys go to `wandb.init`. Only an added one is worth the time that wandb takes to load."""
    if added := [name for name in logger if name not in _USUAL_KEYS]:
        _mute_wandb()
        from vidoubt.cli.wandb_logger import INIT_ARGUMENTS

        check_names("logger", added, INIT_ARGUMENTS, "wandb.init that may be set")


@contextmanager
def open_run(config: Mapping[str, Any], folder: Path, name: str) -> Iterator[Logger]:
    """`config` is logged, and holds at least `logger`, `study`, `name` and `launch`."""
    if config["logger"]["mode"] == "disabled":
        yield Logger()
        return
    _mute_wandb()
    # Or copies of every table would pile up in the user's home folder.
    os.environ.setdefault("WANDB_DATA_DIR", str(folder / "wandb"))
    from vidoubt.cli.wandb_logger import WandbLogger, start

    # As a context manager, the run would print a traceback even for a plain refusal.
    run, exit_code = start(config, folder, name), 1
    try:
        yield WandbLogger(run)
        exit_code = 0
    finally:
        run.finish(exit_code)


def _mute_wandb() -> None:
    """wandb reads this as it is imported; without it, even an offline run calls home."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
