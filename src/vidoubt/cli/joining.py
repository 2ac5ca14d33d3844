"""Join the jobs of several sweeps, as if one had swept them all."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf

from vidoubt.errors import InputError
from vidoubt.keys import flat_items, is_within
from vidoubt.report.job import Job
from vidoubt.report.sweep import Sweep, group_by
from vidoubt.store.cache import digest

_OF_NO_EFFECT = ("logger", "cache_dir", "workers", "name", "then", "launch", "use", "objective")


def join(sweeps: Mapping[Path, list[Job]]) -> list[Job]:
    """Merge the jobs. If the sweeps differ in more than overrides, a key `sweep` parts them."""
    jobs = [job for own in sweeps.values() for job in own]
    if len(studies := {job.study for job in jobs}) > 1:
        raise InputError(f"A report holds one study, not {' and '.join(sorted(studies))}.")
    typed = dict.fromkeys(key for job in jobs for key in job.overrides)
    keys = [key for key in typed if not is_within(key, _OF_NO_EFFECT)]
    filled = {folder: [_filled(job, keys) for job in own] for folder, own in sweeps.items()}
    if not _can_pool(list(filled.values()), keys):
        filled = _told_apart(filled)
    # Of the jobs with the same settings, the latest finished one counts.
    in_order = sorted(chain(*filled.values()), key=lambda job: job.launch)
    return [max(each, key=lambda job: (bool(job.outcome), job.launch)) for each in _twins(in_order)]


def saved_value(job: Job, key: str) -> str:
    """Read a key's value in a job's config, as one would type it. Empty if unknown."""
    if not job.folder or not (job.folder / ".hydra").is_dir():
        return ""
    config, choices = _saved_config(job.folder / ".hydra")
    # `use` names a user's `_target_`, where Hydra names the preset that it replaced.
    choices = choices | (job.provenance["config"].get("use", {}) if job.provenance else {})
    value = choices.get(key) or OmegaConf.select(config, key, default="")
    if OmegaConf.is_config(value):
        value = OmegaConf.to_container(value, resolve=True)
    if isinstance(value, str):
        return value
    text = yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=2**31)
    return text.removesuffix("...\n").strip().replace(", ", ",").replace(": ", ":")


def _filled(job: Job, keys: list[str]) -> Job:
    return replace(job, overrides={k: job.overrides.get(k) or saved_value(job, k) for k in keys})


def _twins(jobs: Iterable[Job]) -> Iterable[list[Job]]:
    """Group the jobs that have the same overrides."""
    return group_by(jobs, lambda job: tuple(job.overrides.values())).values()


def _can_pool(sweeps: list[list[Job]], keys: list[str]) -> bool:
    """Whether nothing but the `keys` sets the sweeps' jobs apart."""
    finished = [[job for job in jobs if job.outcome] for jobs in sweeps]
    if not all(job.provenance for job in chain(*finished)):
        return False
    records = [job.provenance or {} for job in chain(*finished)]
    for kind in ("own_code", "input_files"):  # One name must mean one content.
        digests = {item for record in records for item in record.get(kind, {}).items()}
        if len(digests) > len(dict(digests)):
            return False
    origins = {frozenset(_origin(job, keys) for job in jobs) for jobs in finished if jobs}
    twins = _twins(chain(*finished))
    return len(origins) <= 1 and all(len(set(map(_scores, each))) == 1 for each in twins)


def _told_apart(sweeps: dict[Path, list[Job]]) -> dict[Path, list[Job]]:
    root = os.path.commonpath([folder.parent for folder in sweeps])
    # The sweep's name says as much as an experiment's.
    needs_experiment = any("experiment" in Sweep("", jobs).axes for jobs in sweeps.values())

    def named(job: Job, folder: Path) -> Job:
        kept = {k: v for k, v in job.overrides.items() if k != "experiment" or needs_experiment}
        return replace(job, overrides={"sweep": folder.relative_to(root).as_posix(), **kept})

    return {folder: [named(job, folder) for job in jobs] for folder, jobs in sweeps.items()}


@cache
def _saved_config(folder: Path) -> tuple[Any, dict[str, str]]:
    choices = OmegaConf.load(folder / "hydra.yaml").hydra.runtime.choices
    return OmegaConf.load(folder / "config.yaml"), dict(choices)


def _origin(job: Job, keys: list[str]) -> str:
    """Digest all that went into a job besides the `keys`."""
    record, skipped = job.provenance or {}, [*keys, *_OF_NO_EFFECT]
    device = record.get("device") or {}
    return digest(
        {
            "code": record["code"]["digest"],
            "data": (record["data"] or {}).get("fingerprint"),
            "packages": record["packages"],
            "device": {k: v for k, v in device.items() if not is_within(f"trainer.{k}", keys)},
            "config": {k: v for k, v in flat_items(record["config"]) if not is_within(k, skipped)},
            # Up to 0.4.0, only a stage's key recorded the content of a given checkpoint.
            "checkpoint": "input_files" not in record
            and record["config"].get("checkpoint")
            and [stage for stage in record["stages"] if stage.startswith("describe_")],
        }
    )


def _scores(job: Job) -> str:
    metrics = job.outcome.metrics if job.outcome else {}
    return digest({name: value for name, value in metrics.items() if not name.startswith("ms_")})
