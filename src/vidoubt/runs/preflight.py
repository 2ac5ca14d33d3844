"""Find a launch's bad input before its first job starts, and trim its sweep."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from vidoubt.errors import InputError
from vidoubt.runs.arguments import Options, is_within, sweep_options
from vidoubt.runs.config import as_typed, launch_folder, plain

_READ_FILES = ("data", "checkpoint", "flow_checkpoint", "stream", "backbone")


def sample_jobs(config: DictConfig) -> list[dict[str, Any]]:
    """The configs of enough jobs to show each value of each key."""
    planned, typed = _swept(config)
    _refuse_overruled(planned, typed)
    loader = GlobalHydra.instance().config_loader()
    try:
        jobs = [loader.load_sweep_config(config, each) for each in _samples(planned | typed)]
    except HydraException as error:
        raise InputError(str(error)) from error
    return [_resolved(job, launch_folder(config.hydra)) for job in jobs]


def check_launch(config: DictConfig, jobs: list[dict[str, Any]]) -> tuple[Options, int]:
    """Returns the experiment's own sweep, trimmed, and the number of jobs."""
    planned, typed = _swept(config)
    if len({job["study"] for job in jobs}) > 1:
        raise InputError("A sweep holds jobs of one study. Launch the other's on their own.")

    from vidoubt.studies.study import open_study

    studies = [open_study(job) for job in jobs]
    idle = set.intersection(*(set(study.idle_keys) for study in studies))
    for key, values in typed.items():
        if len(values) > 1 and is_within(key, idle):
            raise InputError(
                f"{key} is swept, but changes nothing with this data, checkpoint or policy."
            )
    reads = (str([job.get(key) for key in _READ_FILES]) for job in jobs)
    for study in dict(zip(reads, studies, strict=True)).values():
        study.check_files()

    planned = {key: values[: jobs[0]["limit"]["values"]] for key, values in planned.items()}
    planned = {key: values for key, values in planned.items() if not is_within(key, idle)}
    if "uncertainty" not in typed and _mixes_uncertainties(jobs):
        planned["uncertainty"] = ["model"]
    return planned, math.prod(map(len, (planned | typed).values()))


def _resolved(job: DictConfig, folder: Path) -> dict[str, Any]:
    """With `${hydra:...}` as the first job will see it."""
    job.hydra.job.id, job.hydra.job.num = "0", 0
    job.hydra.runtime.output_dir = str(folder)
    outer = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(job)
    try:
        with open_dict(job):
            del job["hydra"]
        return plain(job)
    finally:
        HydraConfig.instance().cfg = outer


def _swept(config: DictConfig) -> tuple[Options, Options]:
    """The experiment's own keys that the command line leaves alone, and the command line's."""
    is_sweep = config.hydra.mode == RunMode.MULTIRUN
    params = (is_sweep and config.hydra.sweeper.get("params")) or {}
    typed = _options(as_typed(config.hydra.overrides.task))
    replaced = {key.lstrip("+") for key in typed}
    planned = _options(f"{key}={values}" for key, values in params.items() if key not in replaced)
    return planned, typed


def _mixes_uncertainties(jobs: Iterable[dict[str, Any]]) -> bool:
    """One pass beside trials would pass for an effect of the swept key."""
    automatic = [job for job in jobs if job.get("uncertainty") == "auto"]
    if not automatic:
        return False
    from vidoubt.studies.feedback.settings import settled

    return len({settled(job)["uncertainty"] for job in automatic}) > 1


def _options(overrides: Iterable[str]) -> Options:
    return sweep_options(overrides, GlobalHydra.instance().config_loader())


def _refuse_overruled(planned: Options, typed: Options) -> None:
    """`tracker.c_near=3` would beat a swept `tracker={c_near:5}`, and leave its row mislabelled."""
    for key in typed:
        parent, _, name = key.lstrip("+").rpartition(".")
        if any(f"{name}:" in value for value in planned.get(parent, [])):
            raise InputError(
                f"This experiment sweeps {key} itself. To set it, use experiment=segment_quality."
            )


def _samples(options: Options) -> Iterator[list[str]]:
    """The first job, it with each other value of each key, and the last: a sum, not a product."""
    first, last = ({key: values[end] for key, values in options.items()} for end in (0, -1))
    changes = [{key: value} for key, values in options.items() for value in values[1:]]
    for change in [{}, *changes, *([last] if len(changes) > 1 else [])]:
        yield [f"{key}={value}" for key, value in (first | change).items()]
