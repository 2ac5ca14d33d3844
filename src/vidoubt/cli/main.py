"""The `vidoubt` command. What takes long to import waits until a job needs it."""

import io
import re
import sys
import traceback
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

import hydra
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS
from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.arguments import by_key, quoted, readable, search_path
from vidoubt.cli.commands import COMMANDS
from vidoubt.cli.config import as_typed, launch_folder, list_groups
from vidoubt.cli.launch import Launch, Refused
from vidoubt.cores import limit_spinning
from vidoubt.errors import InputError

_SHARED_KEY = re.compile(
    r"\+*(seed|cache_dir|workers|debug|logger|trainer\.(accelerator|precision|devices|loaders)"
    r"|hydra[/.]launcher|hydra\.searchpath)[=.]"
)

OmegaConf.register_resolver("vidoubt.groups", list_groups, replace=True)


# No whitelist can list a user's own callbacks, and a config may name any `_target_` as it is.
@hydra.main("pkg://vidoubt.conf", "config", execution_whitelist=UNSAFE_DISABLE_EXECUTION_CHECKS)
def _job(config: DictConfig) -> float | list[float] | None:
    from vidoubt.cli.job import run_job

    return run_job(config)


def main() -> None:
    command, *words = sys.argv[1:] or [""]
    limit_spinning()
    # Last, so that `_target_=mine.Policy` finds ./mine.py and shadows nothing.
    sys.path.append(str(Path.cwd()))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A Windows code page has no σ.
            stream.reconfigure(errors="backslashreplace")
    try:
        if command in COMMANDS:
            sys.exit(COMMANDS[command](words))
        error = _launch(sys.argv[1:])
        if not error and Launch.config and Launch.config.then:
            error = _launch(_sequel(Launch.config, _flags(sys.argv[1:])))
    except (InputError, OSError) as refusal:
        error = f"Error: {refusal}"
    except ImportError as failure:
        place = traceback.extract_tb(failure.__traceback__)[-1].filename
        error = f"Error: a library fails to import, at {place}: {failure}"
    sys.exit(error)


def _launch(arguments: list[str]) -> str | None:
    """Run Hydra on these arguments, then report. Return what went wrong, if anything did."""
    sys.argv[1:] = map(readable, arguments)
    if _asks_for_sweep(sys.argv[1:]):
        sys.argv.append("hydra.mode=MULTIRUN")
    is_cut_short = False
    with Launch.session():
        try:
            _job()
        except Refused as refusal:
            raise refusal.cause from None
        except SystemExit:
            # Hydra has printed the cause. The jobs that did finish still deserve their report.
            if Launch.config is None:
                raise
            is_cut_short = True
        except KeyboardInterrupt:
            return "Stopped. The same command goes on from here."
    if Launch.config is None:
        return None
    from vidoubt.cli.summary import summarise

    error = summarise(Launch.config)
    return error or ("Error: the sweep was cut short." if is_cut_short else None)


def _flags(arguments: list[str]) -> Namespace:
    """Parse those of Hydra's flags that say where the config is, and whether to sweep."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--config-name", "-cn")
    return parser.parse_known_args(arguments)[0]


def _asks_for_sweep(arguments: list[str]) -> bool:
    """Whether an experiment sets `hydra.mode`, which Hydra reads only from the primary config."""
    flags, typed = _flags(arguments), by_key(arguments)
    if flags.multirun or "hydra.mode" in typed or not ("experiment" in typed or flags.config_name):
        return False
    choices = search_path(flags.config_dir, arguments)
    choices += [f"experiment={typed['experiment']}"] if "experiment" in typed else []
    # The launch itself reports a config that cannot be composed.
    with suppress(HydraException), hydra.initialize_config_module("vidoubt.conf"):
        config = hydra.compose(flags.config_name or "config", choices, return_hydra_config=True)
        return config.hydra.mode == RunMode.MULTIRUN
    return False


def _sequel(config: DictConfig, flags: Namespace) -> list[str]:
    """The arguments for the experiment in `then`: those that any study takes, and a subfolder."""
    typed = as_typed(config.hydra.overrides.task) + as_typed(config.hydra.overrides.hydra)
    folder = quoted(str(launch_folder(config.hydra) / config.then))
    shared = filter(_SHARED_KEY.match, typed)
    sources = {"--config-dir": flags.config_dir, "--config-name": flags.config_name}
    given = (f"{flag}={value}" for flag, value in sources.items() if value)
    return ["-m", *given, f"experiment={config.then}", *shared, f"hydra.sweep.dir={folder}"]
