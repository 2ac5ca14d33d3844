"""`vidoubt check`: check the settings, read the whole dataset, and say what is wrong."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from logging.handlers import BufferingHandler
from tempfile import TemporaryDirectory
from typing import Any

import rich.box
from hydra import compose, initialize_config_module
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from hydra.types import RunMode
from rich.table import Table

from vidoubt.arrays import UNLABELLED
from vidoubt.cli.arguments import by_key, quoted, search_path, sweep_options
from vidoubt.cli.commands import open_console
from vidoubt.cli.config import plain, without_preset_keys
from vidoubt.cli.preflight import Preflight
from vidoubt.data.footage.records import CameraSet
from vidoubt.data.records import SPLITS, SoftmaxSet
from vidoubt.errors import InputError, Problems
from vidoubt.keys import is_within
from vidoubt.studies.dataset import DataSource
from vidoubt.studies.study import Study
from vidoubt.studies.survey import Dataset, Findings, survey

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


_ROOM_FOR_NAMES = 60
_MOST_WARNINGS = 10


def print_summary(
    study: str, data: Dataset, videos: Sequence[Findings], warnings: Sequence[str]
) -> None:
    console = open_console()
    by_split = {split: own for split in SPLITS if (own := [v for v in videos if v.split == split])}
    counts = {split: sum((v.counts for v in own), Counter()) for split, own in by_split.items()}
    console.print(f"{_kind(data, videos)}, for experiment={study}.", style="bold")
    console.print(_splits(by_split))
    console.print(_classes(data, counts))
    for note in [*_notes(data, videos, counts), *warnings[:_MOST_WARNINGS]]:
        console.print(f"Note: {note}", soft_wrap=True)
    if (unshown := len(warnings) - _MOST_WARNINGS) > 0:
        console.print(f"Note: and {unshown} more.")


def _kind(data: Dataset, videos: Sequence[Findings]) -> str:
    if isinstance(data, CameraSet):
        rates = _some(f"{fps:.4g}" for fps in sorted({video.fps or 0 for video in videos}))
        return f"Camera video ({' and '.join(data.modalities)}) at {rates} frames a second"
    return "Softmax output" if isinstance(data, SoftmaxSet) else "Label video"


def _splits(by_split: dict[str, list[Findings]]) -> Table:
    table = _table(["split", "names", "rows x columns"], ["videos", "frames", "shortest", "gaps"])
    for split, found in by_split.items():
        if videos := [each for each in found if not each.is_stills]:
            frames = [video.frames for video in videos]
            numbers = len(videos), sum(frames), min(frames), sum(video.gaps for video in videos)
            table.add_row(split, _names(videos), _sizes(videos), *(f"{n:,}" for n in numbers))
        if stills := [each for each in found if each.is_stills]:
            count = sum(each.frames for each in stills)
            cell = f"{count:,} still{'s' * (count != 1)}"
            table.add_row(split, _names(stills), _sizes(stills), "0", cell)
    return table


def _sizes(videos: Iterable[Findings]) -> str:
    return _some("{}x{}".format(*video.size) for video in videos if video.size)


def _classes(data: Dataset, counts: dict[str, Counter[int]]) -> Table:
    has_boxes = isinstance(data, CameraSet)
    names = dict(enumerate(data.classes))
    if any(each[UNLABELLED] for each in counts.values()):
        names[UNLABELLED] = "(ignored)" if has_boxes else "(unlabelled)"
    table = _table(["boxes" if has_boxes else "share of pixels"], list(counts))
    for label, name in names.items():
        cells = (
            f"{each[label]:,}"
            if has_boxes or not each[label]
            else f"{each[label] / each.total():.2%}"
            for each in counts.values()
        )
        table.add_row(name, *cells)
    return table


def _notes(
    data: Dataset, videos: Sequence[Findings], counts: dict[str, Counter[int]]
) -> Iterator[str]:
    seen = sum(counts.values(), Counter())
    untrained = set(seen) - set(counts.get("train", seen))
    sound = [video for video in videos if not video.problems]
    splits = ["held_out"] if isinstance(data, SoftmaxSet) else SPLITS
    # Classes are not missed in frames that could not be read.
    classes = list(enumerate(data.classes)) if sound else []
    findings = {
        "Splits without a video": _some(split for split in splits if split not in counts),
        "Classes never seen": _some(name for label, name in classes if label not in seen),
        "Classes in no train video": _some(name for label, name in classes if label in untrained),
        "Videos without a label file": _names(v for v in sound if not v.is_labelled),
        "Videos whose labels mark nothing": _names(
            v for v in sound if v.is_labelled and not v.counts.keys() - {UNLABELLED}
        ),
        "Held-out stills, which cannot be forecast and have no history": _names(
            v for v in videos if v.is_stills and v.split == "held_out"
        ),
        "Videos with gaps, which no clip or track crosses": _names(v for v in videos if v.gaps),
    }
    return (f"{finding}: {names}." for finding, names in findings.items() if names)


def _table(text_heads: Sequence[str], number_heads: Sequence[str]) -> Table:
    table = Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for head in text_heads:
        table.add_column(head, overflow="fold")
    for head in number_heads:
        table.add_column(head, justify="right", no_wrap=True)
    return table


def _names(videos: Iterable[Findings]) -> str:
    return _some(video.name for video in videos)


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    ends = accumulate(len(name) + 2 for name in distinct)
    shown = distinct[: max(1, sum(end <= _ROOM_FOR_NAMES for end in ends))]
    rest = len(distinct) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")
