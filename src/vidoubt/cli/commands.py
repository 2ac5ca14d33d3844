"""The subcommands. Each takes its arguments, and returns what went wrong, if anything did."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from vidoubt.cli.arguments import readable
from vidoubt.errors import InputError
from vidoubt.store import upkeep
from vidoubt.store.upkeep import Entry

_LOG_FILE_WIDTH = 130


def open_console() -> Console:
    """Return a console that prints users' text as it is, and wide tables into a log file."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _LOG_FILE_WIDTH
    return console


def run_check(words: Sequence[str]) -> str | None:
    parser = ArgumentParser(
        "vidoubt check", description="Check the settings, and read every frame and label file."
    )
    parser.add_argument("overrides", nargs="*", help="as for a sweep: data=camel data.root=PATH")
    parser.add_argument("-m", "--multirun", action="store_true", help="changes nothing")
    parser.add_argument("-cd", "--config-dir", help="a folder with config files of your own")
    given = parser.parse_intermixed_args(list(map(readable, words)))

    from vidoubt.cli.check import check

    return check(given.overrides, given.config_dir)


def run_cache(words: Sequence[str]) -> None:
    given = _parse(words)
    root = given.dir.expanduser()
    if not (listed := upkeep.list_entries(root)):
        if not root.is_dir():
            raise InputError(f"There is no cache in {root}. Give its folder with --dir.")
        print(f"{root} holds no cache entries.")
    elif given.action == "prune":
        _prune(root, given)
    else:
        _print(listed, given.entries)
        print(f"{_amount(listed)} in {root.resolve()}")


def _parse(words: Sequence[str]) -> Namespace:
    parser = ArgumentParser("vidoubt cache", description="List the stage cache, or prune it.")
    parser.add_argument("action", nargs="?", choices=["list", "prune"], default="list")
    parser.add_argument("--dir", type=Path, default="outputs/cache", help="default: %(default)s")
    parser.add_argument("--entries", action="store_true", help="a row for each entry, not stage")
    pruning = parser.add_argument_group("prune removes unfinished and damaged entries, and")
    pruning.add_argument("--days", type=amount, help="those not used for this many days")
    pruning.add_argument("--gb", type=amount, help="the least recently used, down to this size")
    pruning.add_argument("--checkpoints", action="store_true", help="trained networks too")
    pruning.add_argument("--dry-run", action="store_true", help="nothing: it only lists them")
    given = parser.parse_args(words)
    if given.action == "list" and (given.days, given.gb, given.checkpoints) != (None, None, False):
        parser.error("--days, --gb and --checkpoints belong to: vidoubt cache prune")
    return given


def amount(text: str) -> float:
    """Parse a number of days or gigabytes. argparse puts this function's name in its error."""
    if not 0 <= (value := float(text)) <= 1e5:
        raise ValueError(text)
    return value


def _prune(root: Path, given: Namespace) -> None:
    with upkeep.exclusive(root):
        listed = upkeep.list_entries(root)
        chosen = upkeep.prunable(
            listed,
            unused_since=None if given.days is None else datetime.now() - timedelta(given.days),
            size=None if given.gb is None else round(given.gb * 1e9),
            checkpoints=given.checkpoints,
        )
        if not given.dry_run:
            for entry in chosen:
                upkeep.remove(entry)
    left = list(set(listed) - set(chosen))
    if chosen:
        _print(chosen, given.entries)
    verb = "Would remove" if given.dry_run else "Removed"
    print(f"{verb} {_amount(chosen)}, leaving {_amount(left)}.")
    if not given.checkpoints and (spared := [entry for entry in left if entry.has_checkpoint]):
        print(f"Trained networks stay unless you add --checkpoints: {_amount(spared)}.")


def _print(listed: Sequence[Entry], is_by_entry: bool) -> None:
    rows: dict[tuple[str, str], list[Entry]] = {}
    for entry in listed:
        name = f"{entry.stage}/{entry.path.name}" if is_by_entry else entry.stage
        rows.setdefault((name, entry.state), []).append(entry)
    numbers = (Column(head, justify="right") for head in ("entries", "size"))
    table = Table(Column("stage", overflow="fold"), "state", *numbers, "last used", box=None)
    for labels, row in sorted(rows.items(), key=lambda item: -_size(item[1])):
        last_used = max(entry.last_used for entry in row)
        table.add_row(*labels, str(len(row)), decimal(_size(row)), f"{last_used:%Y-%m-%d %H:%M}")
    Console(markup=False, highlight=False).print(table)


def _size(listed: Sequence[Entry]) -> int:
    return sum(entry.size for entry in listed)


def _amount(listed: Sequence[Entry]) -> str:
    return f"{len(listed)} {'entry' if len(listed) == 1 else 'entries'}, {decimal(_size(listed))}"


def run_report(words: Sequence[str]) -> str | None:
    """Rebuild the report of one sweep, or make one of several."""
    parser = ArgumentParser(
        "vidoubt report", description="Write a report from sweeps' folders. It needs no cache."
    )
    parser.add_argument("sweeps", type=Path, nargs="+", help="folders, of one study")
    parser.add_argument(
        "--out", type=Path, help="default: the one sweep's folder, or outputs/report/<time>"
    )
    given = parser.parse_args(words)
    folders = list(dict.fromkeys(folder.expanduser().resolve() for folder in given.sweeps))
    fresh = Path(f"outputs/report/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")
    out = (given.out or (fresh if len(folders) > 1 else folders[0])).expanduser().resolve()

    from vidoubt.cli.joining import join, saved_value
    from vidoubt.cli.summary import failures, publish
    from vidoubt.report.folders import launches_in, read_jobs
    from vidoubt.studies.study import stored_study

    if folders != [out] and launches_in(out):
        raise InputError(f"{out} holds a sweep, whose own report would be lost. Change --out.")
    sweeps = {
        folder: read_jobs(folder, lambda name: stored_study(name).outcome) for folder in folders
    }
    jobs = join(sweeps) if len(sweeps) > 1 else sweeps[folders[0]]
    if not any(job.outcome for job in jobs):
        raise InputError(f"No job has finished. {failures(jobs)}")
    names = (saved_value(first, "name") or first.study for first, *_ in sweeps.values())
    publish(" + ".join(dict.fromkeys(names)), jobs, out, stored_study(jobs[0].study))
    return failures(jobs)


_PRINTED = 10


def node(text: str) -> dict[str, Any]:
    """Read a `_target_`, or a table with one in Hydra's syntax, as a job's `features=` takes it."""
    try:
        value = OverridesParser.create().parse_override(f"features={text}").value()
    except HydraException as error:
        raise ValueError(text) from error
    return value if isinstance(value, dict) else {"_target_": text}


def run_review(words: Sequence[str]) -> None:
    parser = ArgumentParser(
        "vidoubt review", description="Rank frames by the false segments expected in them."
    )
    parser.add_argument("model", type=Path, help="the meta_model.npz of a job")
    parser.add_argument("folder", type=Path, help="softmax files: .npy, or MetaSeg's .hdf5")
    parser.add_argument("--out", type=Path, help="a new folder (default: outputs/review/<time>)")
    parser.add_argument("--pictures", type=int, default=20, help="frames to draw (default: 20)")
    parser.add_argument(
        "--features",
        type=node,
        help="your own features, if the model was fitted with any: mine.Features, or with "
        "settings, '{_target_: mine.Features, power: 2}'",
    )
    given = parser.parse_args(words)
    if given.pictures < 0:
        parser.error("--pictures must be 0 or more")
    out = given.out or Path(f"outputs/review/{datetime.now():%Y-%m-%d_%H-%M-%S_%f}")

    from vidoubt.monitor.review import review
    from vidoubt.studies.building import build

    features = build(given.features, "features") if given.features else None
    model = given.model.expanduser()
    ranked = review(model, given.folder, out.expanduser(), given.pictures, features)
    print(ranked.drop(columns="file").head(_PRINTED).round(2).to_string(index=False))
    print(f"Review of {len(ranked)} frames: {out.expanduser().resolve()}")


COMMANDS = {"cache": run_cache, "check": run_check, "report": run_report, "review": run_review}
