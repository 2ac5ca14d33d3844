"""One job: run the study, store its outcome, and log it."""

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
from omegaconf import DictConfig

from vidoubt.cli.arguments import by_key
from vidoubt.cli.claiming import claim_job_folder
from vidoubt.cli.config import as_typed, config_folder, launch_folder, plain
from vidoubt.cli.dashboard import open_run
from vidoubt.errors import InputError
from vidoubt.report.job import UNFINISHED, Job
from vidoubt.store.cache import digest, find_targets
from vidoubt.store.source import find_code, is_ours, package_digest
from vidoubt.store.upkeep import in_use
from vidoubt.studies.study import open_on_device


@cache
def surroundings() -> dict[str, Any]:
    """Read once: a process keeps the code that it started with."""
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
    """A digest of the code behind each `_target_` that is not vidoubt's."""
    names = (str(each["_target_"]) for each in find_targets(config))
    return {name: digest(find_code([name]).sources) for name in names if not is_ours(name)}


def _checkout() -> dict[str, Any]:
    """Both are None for an installed copy, even one inside the user's own repository."""

    def git(*words: str) -> str:
        here = Path(__file__).parent
        return subprocess.check_output(["git", *words], cwd=here, stderr=subprocess.PIPE, text=True)

    try:
        git("ls-files", "--error-unmatch", "cli.py")
        changes = git("--no-optional-locks", "status", "--porcelain", ":/src", ":/conf")
        return {"commit": git("rev-parse", "HEAD").strip(), "is_edited": bool(changes)}
    except OSError, subprocess.CalledProcessError:
        return {"commit": None, "is_edited": None}


log = logging.getLogger(__name__)

_GROUPS = ("data", "meta", "split", "backbone", "sensor", "policy")


def run_job(hydra_config: DictConfig) -> None:
    """A failure is stored rather than raised, so that the sweep goes on and reports it."""
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    choices = {
        group: str(each) for group, each in hydra.runtime.choices.items() if group in _GROUPS
    }
    job = Job(
        launch=hydra_config.launch,
        overrides=by_key(as_typed(hydra.overrides.task)),
        data=choices["data"],
        study=hydra_config.study,
        meta=choices.get("meta", ""),
        error=UNFINISHED,
    )
    try:
        with chdir(hydra.runtime.cwd):
            claim_job_folder(folder, hydra_config)
    except (InputError, OSError) as refusal:
        log.error("%s", refusal)  # Its record is not to be written either.
        return
    try:
        job.save(folder)
        config: dict[str, Any] = plain(hydra_config) | {"use": choices}
        provenance: dict[str, Any] = {"config": config, **surroundings()}
        replace(job, provenance=provenance).save(folder)
        # Relative paths mean what they meant to the user, whatever hydra.job.chdir says.
        with (
            chdir(hydra.runtime.cwd),
            in_use(Path(config["cache_dir"]).expanduser()),
            open_run(config, launch_folder(hydra), _name(job)) as run,
        ):
            study, device = open_on_device(config)
            provenance |= {"device": device, "own_code": own_code(config)}
            replace(job, provenance=provenance).save(folder)
            outcome = study.run(on_epoch=run.log_epoch)
            provenance = provenance | study.origin()
            finished = replace(job, error=None, outcome=outcome, provenance=provenance)
            finished.save(folder)
            job = finished
            run.log_outcome(outcome, provenance)
    except Exception as failure:
        with suppress(OSError):  # On a full disk, the job stays marked as unfinished.
            replace(job, error=_explained(failure)).save_record(folder)


def _name(job: Job) -> str:
    return " ".join(f"{key}={value}" for key, value in job.overrides.items() if key != "experiment")


def _explained(failure: Exception) -> str:
    if isinstance(failure, InputError):
        return str(failure)
    log.error("The job failed", exc_info=failure)
    return f"{type(failure).__name__}: {failure}"
