"""Where a job's scores go besides its folder: wandb, or any of Lightning's loggers."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vidoubt.keys import flat_items
from vidoubt.report.job import Outcome
from vidoubt.studies.building import build, check_node, signature
from vidoubt.studies.config import parse, unknown_key
from vidoubt.studies.logger import JobLogger
from vidoubt.studies.study import Study

if TYPE_CHECKING:
    import wandb
    from pytorch_lightning.loggers import Logger

    from vidoubt.report.page import Report

_WandbMode: Any = Literal["offline", "online", "disabled"]
_USUAL_KEYS = ("mode", "project", "entity", "tags")


class RunLogger(JobLogger):
    """A job's logger, with what the command line logs once the study is done."""

    def log_outcome(self, study: Study[Any], outcome: Outcome, origin: Mapping[str, Any]) -> None:
        """`origin` is the job's provenance."""

    def log_report(self, report: Report) -> None:
        """The summary of a sweep."""


class LightningLoggers(RunLogger):
    """One of Lightning's loggers for each network, and one for the job's scores."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = config

    def lightning(self, prefix: str) -> list[Logger]:
        node = self._config["logger"]
        version = {"version": prefix} if "version" in signature(node).parameters else {}
        return [build(version | node, "logger")]

    def replay(self, prefix: str, rows: Iterable[tuple[int, Mapping[str, float]]]) -> None:
        (logger,) = self.lightning(prefix)
        logger.log_hyperparams(dict(flat_items(self._config)))
        for step, scores in rows:
            logger.log_metrics(dict(scores), step)
        logger.finalize("success")

    def log_outcome(self, study: Study[Any], outcome: Outcome, origin: Mapping[str, Any]) -> None:
        self.replay("scores", [(0, _known_scores(outcome))])


class WandbRun(RunLogger):
    """One wandb run. Lightning is imported only if a network is trained."""

    def __init__(self, run: wandb.Run) -> None:
        self._run = run

    def lightning(self, prefix: str) -> list[Logger]:
        from pytorch_lightning.loggers import WandbLogger

        logger = WandbLogger(experiment=self._run, prefix=prefix)
        logger.LOGGER_JOIN_CHAR = "/"
        self._plot_by_epoch(prefix)
        return [logger]

    def replay(self, prefix: str, rows: Iterable[tuple[int, Mapping[str, float]]]) -> None:
        self._plot_by_epoch(prefix)
        for step, scores in rows:
            named = {f"{prefix}/{name}": value for name, value in scores.items()}
            self._run.log(named | {"trainer/global_step": step})

    def log_outcome(self, study: Study[Any], outcome: Outcome, origin: Mapping[str, Any]) -> None:
        self._run.log(_known_scores(outcome) | study.media(outcome))
        packages = [f"{name}=={version}" for name, version in origin["packages"].items()]
        made_of = {key: origin[key] for key in ("code", "data")} | {"packages": packages}
        self._run.config.update(dict(flat_items({"origin": made_of})))

    def log_report(self, report: Report) -> None:
        from vidoubt.report.media import report_media

        self._run.log(report_media(report))

    def _plot_by_epoch(self, prefix: str) -> None:
        self._run.define_metric(f"{prefix}/*", step_metric=f"{prefix}/epoch")


def check_logger(logger: dict[str, Any]) -> None:
    """A logger has a `_target_`, or else its keys go to `wandb.init`."""
    if "_target_" in logger:
        check_node(logger, "logger")
        return
    parse(_WandbMode, logger.get("mode"), "logger.mode")
    # Only an added key is worth the time that wandb takes to load.
    if added := [name for name in logger if name not in _USUAL_KEYS]:
        known = inspect.signature(_import_wandb().init).parameters.keys() - {"config", "reinit"}
        for name in (name for name in added if name not in known):
            raise unknown_key(f"logger.{name}", [f"logger.{each}" for each in known], "wandb.init")


@contextmanager
def open_logger(config: Mapping[str, Any], folder: Path, name: str) -> Iterator[RunLogger]:
    """`config` is logged, and holds at least `logger`, `name` and `launch`."""
    if "_target_" in config["logger"]:
        yield LightningLoggers(config)
    elif config["logger"]["mode"] == "disabled":
        yield RunLogger()
    else:
        # As a context manager, the run would print a traceback even for a plain refusal.
        run, exit_code = _start_run(config, folder, name), 1
        try:
            yield WandbRun(run)
            exit_code = 0
        finally:
            run.finish(exit_code)


def _start_run(config: Mapping[str, Any], folder: Path, name: str) -> wandb.Run:
    # Or copies of every table would pile up in the user's home folder.
    os.environ.setdefault("WANDB_DATA_DIR", str(folder / "wandb"))
    wandb = _import_wandb()
    defaults = {
        "dir": folder,
        "group": f"{config['name']}-{config['launch']}",
        "job_type": "summary" if name == "summary" else "job",
        "name": name or None,
        # wandb would list the packages anew for every job.
        "settings": wandb.Settings(silent=True, console="off", x_save_requirements=False),
    }
    return wandb.init(
        **defaults | config["logger"], config=dict(flat_items(config)), reinit="create_new"
    )


def _import_wandb() -> Any:
    # wandb reads this as it is imported; without it, even an offline run calls home.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


def _known_scores(outcome: Outcome) -> dict[str, float]:
    return {name: value for name, value in outcome.metrics.items() if value is not None}
