"""Join the jobs of several sweeps, as if one had swept them all."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from vidoubt.errors import InputError
from vidoubt.report.job import Job
from vidoubt.report.sweep import Sweep

_OF_NO_EFFECT = ("logger", "cache_dir", "workers", "name", "then")


def join(sweeps: Mapping[Path, list[Job]]) -> list[Job]:
    """Sweeps of different code or data are told apart by a key, `sweep`, and never pooled."""
    jobs = [(folder, job) for folder, own in sweeps.items() for job in own]
    if len(studies := {job.study for _, job in jobs}) > 1:
        raise InputError(f"A report holds one study, not {' and '.join(sorted(studies))}.")
    makings = {frozenset(_making(job) for job in own if job.outcome) for own in sweeps.values()}
    are_alike = len(makings - {frozenset()}) == 1 and not any(None in each for each in makings)
    keys = _telling_keys(list(sweeps.values()), are_alike)
    root = os.path.commonpath([folder.parent for folder in sweeps])

    joined: dict[tuple[str, ...], Job] = {}
    for folder, job in sorted(jobs, key=lambda each: each[1].launch):
        settings = {} if are_alike else {"sweep": folder.relative_to(root).as_posix()}
        settings |= {key: job.overrides.get(key) or saved_value(job, key) for key in keys}
        earlier = joined.get(identity := tuple(settings.values()))
        if job.outcome or not (earlier and earlier.outcome):
            joined[identity] = replace(job, overrides=settings)
    return list(joined.values())


def saved_value(job: Job, key: str) -> str:
    """What a key was in a job that did not override it, as one would type it. Empty if unknown."""
    if not job.folder or not (job.folder / ".hydra").is_dir():
        return ""
    config, choices = _saved_config(job.folder / ".hydra")
    value = choices.get(key) or OmegaConf.select(config, key, default="")
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value, resolve=True)
    if isinstance(value, str):
        return value
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=2**31)
    return text.removesuffix("...\n").strip().replace(", ", ",").replace(": ", ":")


def _telling_keys(sweeps: list[list[Job]], are_alike: bool) -> list[str]:
    typed = dict.fromkeys(key for jobs in sweeps for job in jobs for key in job.overrides)
    if not are_alike and not any("experiment" in Sweep("", jobs).axes for jobs in sweeps):
        typed.pop("experiment", None)  # The sweep's name says as much.
    return [key for key in typed if key.partition(".")[0] not in _OF_NO_EFFECT]


@cache
def _saved_config(folder: Path) -> tuple[Any, dict[str, str]]:
    choices = OmegaConf.load(folder / "hydra.yaml").hydra.runtime.choices
    return OmegaConf.load(folder / "config.yaml"), dict(choices)


def _making(job: Job) -> tuple[str, str] | None:
    if not job.provenance:
        return None
    return job.provenance["code"]["digest"], job.provenance["data"]["fingerprint"]
