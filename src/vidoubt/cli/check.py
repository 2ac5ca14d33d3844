"""`vidoubt check`: check the settings, read the whole dataset, and say what is wrong."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from tempfile import TemporaryDirectory
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode

from vidoubt.cli.arguments import by_key, quoted, search_path, sweep_options
from vidoubt.cli.check_summary import print_summary
from vidoubt.cli.config import plain, without_preset_keys
from vidoubt.cli.preflight import Preflight
from vidoubt.data.footage.records import CameraSet
from vidoubt.errors import InputError, Problems
from vidoubt.keys import is_within
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.study import Study
from vidoubt.studies.survey import survey

_OF_EACH_VIDEO = 5
_IN_ALL = 50


def check(overrides: Sequence[str], config_dir: str | None) -> str | None:
    """Check a launch's settings and its data, and return what is wrong. It leaves no cache."""
    try:
        with TemporaryDirectory() as cache_dir, _logged() as records:
            study = _checked_study(overrides, config_dir, cache_dir)
            problems = _check_data(study, records)
    except Problems as error:
        return _listed(len(error.messages), error.messages)
    except (InputError, OSError, HydraException) as error:
        return f"Error: {error}"
    if not problems:
        print("No problems found.")
    return problems


def _check_data(study: Study[Any], warnings: list[logging.LogRecord]) -> str | None:
    if not study.data:
        study.check_data()
        return None
    dataset = study.data.open()
    videos = survey(dataset, by_content=getattr(study.config, "compare_frames", True))
    messages = list(dict.fromkeys(record.getMessage() for record in warnings))
    print_summary(study.name, dataset, videos, messages)
    # A fault of the whole dataset shows in each of its videos.
    count = len({each for video in videos for each in video.problems})
    shown = dict.fromkeys(each for v in videos for each in [*v.problems][:_OF_EACH_VIDEO])
    return _listed(count, list(shown)) if count else None


def _checked_study(words: Sequence[str], config_dir: str | None, cache_dir: str) -> Study[Any]:
    """That of the first job, once the whole sweep's settings have passed a launch's checks."""
    folders = search_path(config_dir, words)
    parsed = OverridesParser.create().parse_overrides(list(words))
    parsed = [each for each in parsed if each.key_or_group != "cache_dir"]
    first = [*map(_first_value, parsed), *folders]
    typed = [str(each.input_line) for each in parsed if not each.is_hydra_override()]
    typed.append(f"cache_dir={quoted(cache_dir)}")
    with initialize_config_module("vidoubt.conf"):
        if not any(is_within(key, ["experiment", "study"]) for key in by_key(words)):
            experiment = f"experiment={_study_for(first, folders)}"
            first, typed = [experiment, *first], [experiment, *typed]
        config = compose("config", first, return_hydra_config=True)
        config.hydra.mode, config.hydra.overrides.task = RunMode.MULTIRUN, typed
        _ = config.launch  # Read once, the time is the same in every job.
        sweep = Preflight(config)
    sweep.check_settings()
    return sweep.studies[0]


def _first_value(override: Override) -> str:
    if not override.is_sweep_override():
        return str(override.input_line)
    ((key, options),) = sweep_options([override]).items()
    if is_within(key, ["data"]):
        raise InputError(f"{key} is swept. Check one of its values at a time.")
    return options[0]


def _study_for(overrides: Sequence[str], folders: Sequence[str]) -> str:
    """The study that suits the data, for a command that names no experiment."""
    about_data = [
        each for each in overrides if is_within(each.lstrip("~").partition("=")[0], ["data"])
    ]
    config = compose("config", [*about_data, *folders], return_hydra_config=True)
    if (reader := config.data.get("_target_", "")).startswith("vidoubt."):
        if reader.endswith(("read_act", "generate_actions")):
            return "action_feedback"
        return "feedback" if ".footage." in reader else "segment_quality"
    config.hydra.runtime.choices = {"data": config.hydra.runtime.choices.data}
    node = without_preset_keys({"data": plain(config.data)}, config.hydra)["data"]
    is_camera = isinstance(DataSource(node).open(), CameraSet)
    return "feedback" if is_camera else "segment_quality"


@contextmanager
def _logged() -> Iterator[list[logging.LogRecord]]:
    """What the readers warn of."""
    logger, handler = logging.getLogger("vidoubt.data"), BufferingHandler(capacity=2**31)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _listed(count: int, messages: Sequence[str]) -> str:
    shown = messages[:_IN_ALL]
    rest = [f"and {count - len(shown)} more."] if count > len(shown) else []
    return "\n  ".join([f"Error: {count} problem{'s' * (count > 1)} in the data.", *shown, *rest])
