"""One job: run the study, store its outcome, and log it."""

import logging
from contextlib import chdir
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from vidoubt.errors import InputError
from vidoubt.report.job import Job
from vidoubt.runs.config import launch_folder, plain
from vidoubt.runs.dashboard import open_run
from vidoubt.studies.study import open_study

log = logging.getLogger(__name__)

_GROUPS = ("data", "meta", "split", "backbone", "sensor", "policy")


def run_job(hydra_config: DictConfig) -> None:
    """A failure is stored rather than raised, so that the sweep goes on and reports it."""
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    overrides = dict(override.partition("=")[::2] for override in hydra.overrides.task)
    overrides = {key.lstrip("+"): value for key, value in overrides.items()}
    name = " ".join(f"{key}={value}" for key, value in overrides.items() if key != "experiment")
    choices = {
        group: str(each) for group, each in hydra.runtime.choices.items() if group in _GROUPS
    }
    outcome = error = None
    try:
        config = plain(hydra_config) | {"use": choices}
        with (
            # Relative paths mean what they meant to the user, whatever hydra.job.chdir says.
            chdir(hydra.runtime.cwd),
            open_run(config, launch_folder(hydra), name) as run,
        ):
            outcome = open_study(config).run(on_epoch=run.log_epoch)
            run.log_outcome(outcome)
    except InputError as refusal:
        error = str(refusal)
    except Exception as failure:
        log.exception("The job failed")
        error = f"{type(failure).__name__}: {failure}"
    Job(
        launch=hydra_config.launch,
        overrides=overrides,
        data=choices["data"],
        study=hydra_config.study,
        meta=choices.get("meta", ""),
        error=error,
        outcome=outcome,
    ).save(folder)
