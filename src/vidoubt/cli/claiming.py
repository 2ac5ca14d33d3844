"""Clear a launch's folder of earlier results, unless the user's files are in the way."""

import math
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.arguments import sweep_options
from vidoubt.cli.config import launch_folder, study_class
from vidoubt.cli.preflight import launch_overrides
from vidoubt.errors import InputError
from vidoubt.keys import flat_items, is_within
from vidoubt.report.folders import LEDGER, PLAN, check_room, launches_in, report_files
from vidoubt.report.job import RECORD, Outcome, job_files, reserved_files
from vidoubt.report.tables import SEARCH_TABLES
from vidoubt.store.backups import refuse_to_replace, set_aside
from vidoubt.store.formats import read_record_if_any
from vidoubt.studies.study import own_studies, stored_study

_SWEEP_CONFIG = "multirun.yaml"
_JOB_CONFIG = ".hydra"
_LOG = "vidoubt.log"
_LOGGED = "lightning_logs"
_SEARCH_RESULT = "optimization_results.yaml"


def claim_folder(config: DictConfig) -> None:
    """Set earlier results aside. This comes first, so that a refused launch shows none."""
    if not (folder := launch_folder(config.hydra)).exists():
        return
    options = sweep_options(chain(*launch_overrides(config)))
    is_sweep = config.hydra.mode == RunMode.MULTIRUN
    count = math.prod(map(len, options.values()))
    jobs = [folder / str(number) for number in range(count)] if is_sweep else [folder]
    folders = [folder, *([folder / str(config.then)] if config.then else [])]
    needed = input_files(config).values()

    # The launch's config knows neither a swept study nor that of `then`.
    ours = [_outcome_of(name) for name in own_studies()]
    is_swept = any(len(options.get(key, [])) > 1 for key in ("experiment", "study"))
    kinds = ours.copy() if is_swept else []
    with suppress(InputError):  # The checks of the settings refuse it.
        kinds.append(study_class(config.study).outcome)
    for each in folders:
        tables = _tables(kinds if each == folder else ours)
        check_room(each, [*tables, *(SEARCH_TABLES if config.objective else ())])
    _check_records(folder, is_sweep)
    for job in filter(Path.exists, jobs):
        _check_job_folder(job, kinds, needed)
        if not _is_our_config(job / _JOB_CONFIG / "hydra.yaml"):
            refuse_to_replace((job / _JOB_CONFIG).glob("*"))

    earlier = {each: _earlier_files(each, _tables(ours)) for each in folders}
    moved = {path for files in earlier[folder].values() for path in files}
    for override in chain(*options.values()):
        key, _, value = override.partition("=")
        if (path := _path(value.strip("'\""))) in moved and path not in needed:
            raise InputError(
                f"{key}={path} belongs to a job whose folder this sweep takes over. "
                "Copy it elsewhere, or choose another folder."
            )
    for each, launches in earlier.items():
        for launch, files in launches.items():
            print(f"Earlier results were moved to {set_aside(each, launch, files, needed)}")


def claim_job_folder(folder: Path, config: DictConfig) -> None:
    """Do likewise for a job folder that the launch could not foresee. A requeued job stays put."""
    needed = input_files(config).values()
    _check_job_folder(folder, [study_class(config.study).outcome], needed)
    launch = read_record_if_any(folder / RECORD).get("launch", config.launch)
    if launch != config.launch:
        set_aside(folder, str(launch), job_files(folder, _outcome_of), needed)


def input_files(config: DictConfig) -> dict[str, Path]:
    """Find the files that a config names outside `data`, such as a checkpoint, by their text."""
    written: Any = OmegaConf.to_container(config)
    values = (
        OmegaConf.select(config, key, throw_on_resolution_failure=False)
        for key, value in flat_items(written)
        if isinstance(value, str) and not is_within(key, ["data", "hydra", "logger"])
    )
    return {v: path for v in values if isinstance(v, str) and (path := _path(v)).is_file()}


def _path(text: str) -> Path:
    # Path's own method raises for a text such as "~nobody".
    return Path(os.path.expanduser(text)).resolve()  # noqa: PTH111


def _outcome_of(study: str) -> type[Outcome]:
    return stored_study(study).outcome


def _tables(kinds: Iterable[type[Outcome]]) -> set[str]:
    return {name for kind in kinds for name in kind.REPORT_TABLES}


def _check_records(folder: Path, is_sweep: bool) -> None:
    if is_sweep and not read_record_if_any(folder / PLAN):
        refuse_to_replace([folder / PLAN])
    if is_sweep and not _is_our_config(folder / _SWEEP_CONFIG):
        refuse_to_replace([folder / _SWEEP_CONFIG])


def _check_job_folder(
    folder: Path, kinds: Iterable[type[Outcome]], needed: Collection[Path]
) -> None:
    """Refuse to overwrite a file that no job wrote. A job may keep its copy of an input there."""
    taken = {path for kind in kinds for path in reserved_files(folder, kind)}
    taken -= {
        path for path in taken - {*reserved_files(folder, Outcome)} if path.resolve() in needed
    }
    refuse_to_replace(sorted(taken.difference(job_files(folder, _outcome_of))))


def _is_our_config(path: Path) -> bool:
    return path.is_file() and b"vidoubt.conf" in path.read_bytes()


def _earlier_files(folder: Path, tables: Collection[str]) -> dict[str, list[Path]]:
    """List each earlier launch's files. Its records come last, so that a killed move can go on."""
    jobs = launches_in(folder)
    plan = read_record_if_any(folder / PLAN)
    files: dict[str, list[Path]] = {}
    report = [
        *report_files(folder, tables),
        *folder.glob(LEDGER),
        *(folder.glob(_SEARCH_RESULT) if jobs else ()),
    ]
    latest = max([*jobs.values(), str(plan.get("launch", ""))]) or "report"
    files[latest] = report
    for job, launch in jobs.items():
        by_hydra = [path for name in (_JOB_CONFIG, _LOG, _LOGGED) for path in job.glob(name)]
        files.setdefault(launch, []).extend([*by_hydra, *job_files(job, _outcome_of)])
    if plan:
        own = files.setdefault(str(plan["launch"]), [])
        own += [*filter(_is_our_config, [folder / _SWEEP_CONFIG]), folder / PLAN]
    return {launch: paths for launch, paths in files.items() if paths}
