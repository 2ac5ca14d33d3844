"""Find a launch's bad input before its first job starts."""

from collections.abc import Iterator

from hydra import compose
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from vidoubt.errors import InputError
from vidoubt.runs.config import plain


def check_launch(config: DictConfig) -> None:
    """Also takes keys that do nothing for this data out of the experiment's sweep."""
    swept = config.hydra.sweeper.get("params") if config.hydra.mode == RunMode.MULTIRUN else None
    overrides = [f"{key}={values}" for key, values in (swept or {}).items()]
    try:
        jobs = [
            plain(compose(config.hydra.job.config_name, job))
            for job in _each_value_once([*overrides, *config.hydra.overrides.task])
        ]
    except HydraException as error:
        raise InputError(str(error)) from error

    from vidoubt.studies.segment_quality.study import SegmentQuality

    studies = {str(job["data"]): SegmentQuality(job) for job in jobs}
    for study in studies.values():
        study.check_files()
    if swept:
        with open_dict(swept):
            for key in set.intersection(*(set(study.idle_keys) for study in studies.values())):
                swept.pop(key, None)


def _each_value_once(overrides: list[str]) -> Iterator[list[str]]:
    """The first job, and it with each other value of each key: a sum of jobs, not a product."""
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    options = {}
    for override in parser.parse_overrides(overrides):
        key = override.get_key_element()
        values = override.sweep_string_iterator() if override.is_sweep_override() else None
        options[key] = [f"{key}={v}" for v in values] if values else [str(override.input_line)]
    first = {key: choices[0] for key, choices in options.items()}
    yield list(first.values())
    for key, choices in options.items():
        for choice in choices[1:]:
            yield list((first | {key: choice}).values())
