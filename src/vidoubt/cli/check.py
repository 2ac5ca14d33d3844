"""`vidoubt check`: read a data set whole, and say what it holds and what is wrong with it."""

import logging
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode

from vidoubt.cli.arguments import by_key, is_within, search_path, sweep_options
from vidoubt.cli.keys import study_settings
from vidoubt.cli.preflight import Preflight
from vidoubt.errors import InputError, Problems

_ACTION_READERS = ("read_act", "generate_actions")
_OF_EACH_VIDEO = 5
_IN_ALL = 50


def run_check(words: Sequence[str]) -> str | None:
    """Returns what went wrong, if anything did."""
    parser = ArgumentParser(
        "vidoubt check", description="Read every frame and label file, and summarise them."
    )
    parser.add_argument("overrides", nargs="*", help="as for a sweep: data=camel data.root=PATH")
    parser.add_argument("-m", "--multirun", action="store_true", help="changes nothing")
    parser.add_argument("-cd", "--config-dir", help="a folder with config files of your own")
    given = parser.parse_intermixed_args(words)
    try:
        return _check(_first_job(given.overrides, given.config_dir))
    except Problems as error:
        return _listed(len(error.messages), error.messages)
    except (InputError, OSError, HydraException) as error:
        return f"Error: {error}"


def _check(config: dict[str, Any]) -> str | None:
    from vidoubt.cli.check_summary import print_summary
    from vidoubt.studies.dataset import data_arguments, open_data
    from vidoubt.studies.survey import survey

    with _logged() as records:
        data = open_data(**data_arguments(config))
        videos = survey(data, by_content=config["compare_frames"])
    print_summary(config["study"], data, videos, [record.getMessage() for record in records])
    # A fault of the whole data set shows in each of its videos.
    if count := len({each for video in videos for each in video.problems}):
        shown = dict.fromkeys(each for v in videos for each in [*v.problems][:_OF_EACH_VIDEO])
        return _listed(count, list(shown))
    print("No problems found.")
    return None


def _first_job(words: Sequence[str], config_dir: str | None) -> dict[str, Any]:
    """Its config, once the whole sweep's keys have passed a launch's checks."""
    folders = search_path(config_dir, words)
    parsed = OverridesParser.create().parse_overrides(list(words))
    first = [*map(_first_value, parsed), *folders]
    typed = [str(each.input_line) for each in parsed if not each.is_hydra_override()]
    with initialize_config_module("vidoubt.conf"):
        # Without an experiment, the data's reader tells the study.
        if not {"experiment", "study"} & by_key(words).keys():
            choice = [each for each in first if each.startswith("data=")]
            study = _study_of(compose("config", choice + folders).data._target_)
            first, typed = ([f"experiment={study}", *each] for each in (first, typed))
        config = compose("config", first, return_hydra_config=True)
        config.hydra.mode, config.hydra.overrides.task = RunMode.MULTIRUN, typed
        _ = config.launch  # Read once, the time is the same in every job.
        sweep = Preflight(config)
    for job in sweep.jobs:
        study_settings(job["study"]).check_settings(job)
    sweep.check_idle()
    if sweep.jobs[0]["study"] == "segment_quality":
        from vidoubt.studies.segment_quality.trial import try_metas

        try_metas(sweep.jobs)
    return sweep.jobs[0]


def _first_value(override: Override) -> str:
    if not override.is_sweep_override():
        return str(override.input_line)
    ((key, options),) = sweep_options([override]).items()
    if is_within(key, ["data"]):
        raise InputError(f"{key} is swept. Check one of its values at a time.")
    return options[0]


def _study_of(reader: str) -> str:
    if reader.endswith(_ACTION_READERS):
        return "action_feedback"
    return "feedback" if ".footage." in reader else "segment_quality"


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
