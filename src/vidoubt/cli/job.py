"""One job: run the study, store its outcome with its provenance, and log it."""

import logging
import platform
import subprocess
from contextlib import chdir, suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.arguments import by_key
from vidoubt.cli.claiming import claim_job_folder, input_files
from vidoubt.cli.config import (
    as_typed,
    config_folder,
    is_preset,
    launch_folder,
    open_job,
    study_class,
)
from vidoubt.cli.loggers import open_logger
from vidoubt.cli.objective import directions, objective_value, worst_value
from vidoubt.errors import InputError
from vidoubt.report.job import UNFINISHED, Job
from vidoubt.store.cache import code_names, digest, find_targets
from vidoubt.store.entries import file_digest
from vidoubt.store.source import find_code, is_ours, package_digest
from vidoubt.store.upkeep import in_use
from vidoubt.studies.study import Study

log = logging.getLogger(__name__)

_GROUPS = ("data", "meta", "split", "backbone", "sensor", "policy")


def run_job(config: DictConfig) -> float | list[float] | None:
    """Run one job and return its objective. A failure is stored, so that the sweep goes on."""
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    choices = _choices(config, hydra)
    job = Job(
        launch=config.launch,
        overrides=by_key(as_typed(hydra.overrides.task)),
        data=choices.get("data", ""),
        study=study_class(config.study).name,
        meta=choices.get("meta", ""),
        error=UNFINISHED,
    )
    try:
        with chdir(hydra.runtime.cwd):
            claim_job_folder(folder, config)
    except (InputError, OSError) as refusal:
        log.error("%s", refusal)  # Its record is not to be written either.
        return None
    objectives: dict[str, str] = {}
    try:
        job.save(folder)
        # Relative paths mean what they meant to the user, whatever hydra.job.chdir says.
        with chdir(hydra.runtime.cwd):
            study, values, _ = open_job(config)
            values |= {"use": choices}
            provenance = {"config": values, "own_code": own_code(values), **surroundings()}
            given = input_files(config).items()
            provenance["input_files"] = {name: file_digest(path) for name, path in given}
            provenance["objective"] = objectives = directions(study, hydra.sweeper)
            replace(job, provenance=provenance).save(folder)
            with (
                in_use(study.cache.root),
                open_logger(values, launch_folder(hydra), _name(job)) as logger,
            ):
                study.check_settings()
                study.check_data()
                outcome = study.run(logger)
                provenance |= _origin(study)
                finished = replace(job, error=None, outcome=outcome, provenance=provenance)
                finished.save(folder)
                job = finished
                logger.log_outcome(study, outcome, provenance)
        return objective_value(values["objective"], outcome.metrics)
    except Exception as failure:
        with suppress(OSError):  # On a full disk, the job stays marked as unfinished.
            replace(job, error=_explained(failure)).save_record(folder)
        return worst_value(objectives)


def _choices(config: DictConfig, hydra: Any) -> dict[str, str]:
    """What to call each part: its group's option, or the user's `_target_` that replaced it."""
    choices = {}
    for group in _GROUPS:
        if option := hydra.runtime.choices.get(group):
            target = OmegaConf.select(config, f"{group}._target_", default="vidoubt")
            choices[group] = target if is_preset(group, option) and not is_ours(target) else option
    return choices


def _name(job: Job) -> str:
    return " ".join(f"{key}={value}" for key, value in job.overrides.items() if key != "experiment")


def _explained(failure: Exception) -> str:
    if isinstance(failure, InputError):
        return str(failure)
    log.error("The job failed", exc_info=failure)
    return f"{type(failure).__name__}: {failure}"


def _origin(study: Study[Any]) -> dict[str, Any]:
    """The device, the cache entries and the data that a finished job used."""
    stages = study.cache.served
    data = study.data.fingerprint(study.cache) if study.data else None
    return {"device": study.device, "stages": stages, "data": data}


@cache
def surroundings() -> dict[str, Any]:
    """The code, packages and machine. Read once: a process keeps the code that it started with."""
    packages = {each.name: each.version for each in metadata.distributions()}
    configs = sorted(config_folder().rglob("*.yaml"))
    code = [package_digest("vidoubt"), [path.read_text("utf-8") for path in configs]]
    return {
        "code": {"version": packages.get("vidoubt"), "digest": digest(code), **_checkout()},
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": dict(sorted(packages.items(), key=lambda item: item[0].lower())),
    }


def own_code(config: dict[str, Any]) -> dict[str, str]:
    """Digest the code behind each `_target_` that is not vidoubt's."""
    names = code_names(find_targets(config))
    return {name: digest(find_code([name]).sources) for name in names if not is_ours(name)}


def _checkout() -> dict[str, Any]:
    """The commit and whether it is edited. None for an installed copy, even inside a repository."""

    def git(*words: str) -> str:
        here = Path(__file__).parent
        return subprocess.check_output(
            ["git", *words], cwd=here, stderr=subprocess.PIPE, encoding="utf-8"
        )

    try:
        git("ls-files", "--error-unmatch", Path(__file__).name)
        changes = git("--no-optional-locks", "status", "--porcelain", ":/src", ":/conf")
        return {"commit": git("rev-parse", "HEAD").strip(), "is_edited": bool(changes)}
    except OSError, subprocess.CalledProcessError:
        return {"commit": None, "is_edited": None}
