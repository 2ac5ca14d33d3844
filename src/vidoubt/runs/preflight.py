"""Find a launch's bad input before its first job starts, and trim its sweep."""

from collections.abc import Iterable, Iterator

from hydra import compose
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from vidoubt.errors import InputError
from vidoubt.runs.config import plain

Options = dict[str, list[str]]
"""The values that each overridden key takes."""


def check_launch(config: DictConfig) -> None:
    """What the command line sweeps is never trimmed; only what the experiment's file does."""
    is_sweep = config.hydra.mode == RunMode.MULTIRUN
    planned = (is_sweep and config.hydra.sweeper.get("params")) or {}
    own = _options(f"{key}={values}" for key, values in planned.items())
    try:
        jobs = [
            plain(compose(config.hydra.job.config_name, overrides))
            for overrides in _each_value_once(own | _options(config.hydra.overrides.task))
        ]
    except HydraException as error:
        raise InputError(str(error)) from error

    from vidoubt.studies.segment_quality.study import SegmentQuality

    study_of_data = {str(job["data"]): SegmentQuality(job) for job in jobs}
    for study in study_of_data.values():
        study.check_files()
    if own:
        idle = set.intersection(*(set(study.idle_keys) for study in study_of_data.values()))
        with open_dict(config.hydra.sweeper):
            config.hydra.sweeper.params = {
                key: ",".join(values[: jobs[0]["limit"]["values"]])
                for key, values in own.items()
                if key not in idle
            }


def _options(overrides: Iterable[str]) -> Options:
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    return {
        override.get_key_element(): list(override.sweep_string_iterator())
        if override.is_sweep_override()
        else [override.get_value_element_as_str()]
        for override in parser.parse_overrides(list(overrides))
    }


def _each_value_once(options: Options) -> Iterator[list[str]]:
    """The first job, and it with each other value of each key: a sum of jobs, not a product."""
    first = {key: values[0] for key, values in options.items()}
    changes = [{key: value} for key, values in options.items() for value in values[1:]]
    for change in [{}, *changes]:
        yield [f"{key}={value}" for key, value in (first | change).items()]
