"""`vidoubt check`: read a data set whole, and say what it holds and what is wrong with it."""

import logging
import pkgutil
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from vidoubt.data.problems import Problems
from vidoubt.errors import InputError
from vidoubt.runs.arguments import is_within
from vidoubt.runs.config import plain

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
    overrides = parser.parse_intermixed_args(words).overrides
    try:
        return _check(_compose(overrides))
    except Problems as error:
        return _listed(len(error.messages), error.messages)
    except (InputError, OSError, HydraException) as error:
        return f"Error: {error}"


def _check(config: dict[str, Any]) -> str | None:
    from vidoubt.runs.check_summary import print_summary
    from vidoubt.studies.dataset import data_arguments, open_data
    from vidoubt.studies.survey import survey

    pkgutil.resolve_name(f"vidoubt.studies.{config['study']}.settings.check_settings")(config)
    with _logged() as records:
        data = open_data(**data_arguments(config))
        videos = survey(data)
    print_summary(config["study"], data, videos, [record.getMessage() for record in records])
    # A fault of the whole data set shows in each of its videos.
    if count := len({each for video in videos for each in video.problems}):
        shown = dict.fromkeys(each for v in videos for each in [*v.problems][:_OF_EACH_VIDEO])
        return _listed(count, list(shown))
    print("No problems found.")
    return None


def _compose(words: Sequence[str]) -> dict[str, Any]:
    """Without an experiment, the data's reader tells the study."""
    overrides = list(_first_job(words))
    keys = [each.partition("=")[0] for each in overrides]
    with initialize_config_module("vidoubt.conf"):
        if not {"experiment", "study"} & set(keys):
            choice = [each for key, each in zip(keys, overrides, strict=True) if key == "data"]
            overrides.insert(0, f"experiment={_study_of(compose('config', choice).data._target_)}")
        return plain(compose("config", overrides))


def _first_job(words: Sequence[str]) -> Iterator[str]:
    for override in OverridesParser.create().parse_overrides(list(words)):
        key = override.get_key_element()
        if not override.is_sweep_override():
            yield str(override.input_line)
        elif is_within(key, ["data"]):
            raise InputError(f"{key} is swept. Check one of its values at a time.")
        else:
            yield f"{key}={next(override.sweep_string_iterator())}"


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
