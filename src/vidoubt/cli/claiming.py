"""Clear a launch's folder of earlier results, unless the user's files are in the way."""

import math
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.arguments import sweep_options
from vidoubt.cli.config import launch_folder
from vidoubt.cli.preflight import launch_overrides
from vidoubt.errors import InputError
from vidoubt.report.folders import LEDGER, PLAN, check_room, launches_in, report_files
from vidoubt.report.job import RECORD, job_files
from vidoubt.store.formats import read_record_if_any
from vidoubt.store.keeping import refuse_to_replace, set_aside

_QUALITY = "quality.file"
_SWEEP_CONFIG = "multirun.yaml"
_JOB_CONFIG = ".hydra"
_LOG = "vidoubt.log"
_LOGGED = "lightning_logs"
_SEARCH_RESULT = "optimization_results.yaml"


def claim_folder(config: DictConfig) -> None:
    """Before all other checks, so that a refused launch leaves no results that look its own."""
    folder, options = launch_folder(config.hydra), sweep_options(chain(*launch_overrides(config)))
    is_sweep = config.hydra.mode == RunMode.MULTIRUN
    count = math.prod(map(len, options.values()))
    jobs = [folder / str(number) for number in range(count)] if is_sweep else [folder]
    folders = [folder, *([folder / str(config.then)] if config.then else [])]
    needed = _given_quality(config)
    for each in folders:
        check_room(each)
    _check_records(folder, is_sweep)
    for job in filter(Path.exists, jobs):
        _check_job_folder(job, needed)
        if not _is_our_config(job / _JOB_CONFIG / "hydra.yaml"):
            refuse_to_replace((job / _JOB_CONFIG).glob("*"))

    earlier = {each: _earlier_files(each) for each in folders}
    moved = {path for files in earlier[folder].values() for path in files}
    values = (override.partition("=")[2].strip("'\"") for override in options.get(_QUALITY, []))
    swept = set(map(_path, values)) - set(needed)
    if lost := sorted(swept & moved):
        raise InputError(
            f"{_QUALITY}={lost[0]} belongs to a job whose folder this sweep takes over. "
            "Copy it elsewhere, or choose another folder."
        )
    for each, launches in earlier.items():
        for launch, files in launches.items():
            print(f"Earlier results were moved to {set_aside(each, launch, files, needed)}")


def claim_job_folder(folder: Path, config: DictConfig) -> None:
    """For a `hydra.sweep.subdir` that the launch could not foresee. A requeued job stays put."""
    needed = _given_quality(config)
    _check_job_folder(folder, needed)
    launch = read_record_if_any(folder / RECORD).get("launch", config.launch)
    if launch != config.launch:
        set_aside(folder, str(launch), job_files(folder), needed)


def _given_quality(config: DictConfig) -> list[Path]:
    """The one file of a job that another may read. Each job that reads it leaves it as it is."""
    given = OmegaConf.select(config, _QUALITY, throw_on_resolution_failure=False)
    return [_path(str(given))] if given else []


def _path(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _check_records(folder: Path, is_sweep: bool) -> None:
    if is_sweep and not read_record_if_any(folder / PLAN):
        refuse_to_replace([folder / PLAN])
    if is_sweep and not _is_our_config(folder / _SWEEP_CONFIG):
        refuse_to_replace([folder / _SWEEP_CONFIG])


def _check_job_folder(folder: Path, needed: Collection[Path]) -> None:
    if not read_record_if_any(folder / RECORD):
        refuse_to_replace(path for path in job_files(folder) if path.resolve() not in needed)


def _is_our_config(path: Path) -> bool:
    return path.is_file() and b"vidoubt.conf" in path.read_bytes()


def _earlier_files(folder: Path) -> dict[str, list[Path]]:
    """By launch. What marks the others as ours comes last, so that a killed move can go on."""
    jobs = launches_in(folder)
    plan = read_record_if_any(folder / PLAN)
    files: dict[str, list[Path]] = {}
    report = [
        *report_files(folder),
        *folder.glob(LEDGER),
        *(folder.glob(_SEARCH_RESULT) if jobs else ()),
    ]
    latest = max([*jobs.values(), str(plan.get("launch", ""))]) or "report"
    files[latest] = report
    for job, launch in jobs.items():
        by_hydra = [path for name in (_JOB_CONFIG, _LOG, _LOGGED) for path in job.glob(name)]
        files.setdefault(launch, []).extend([*by_hydra, *job_files(job)])
    if plan:
        own = files.setdefault(str(plan["launch"]), [])
        own += [*filter(_is_our_config, [folder / _SWEEP_CONFIG]), folder / PLAN]
    return {launch: paths for launch, paths in files.items() if paths}
