"""The `vidoubt` command. What takes long to import waits until a job needs it."""

import pkgutil
import re
import sys
from argparse import Namespace

import hydra
from hydra._internal.utils import get_args_parser
from omegaconf import DictConfig, OmegaConf

from vidoubt.cores import limit_spinning
from vidoubt.errors import InputError
from vidoubt.runs.arguments import quoted, readable
from vidoubt.runs.config import as_typed, launch_folder, list_groups
from vidoubt.runs.launch import Launch, Refused

_COMMANDS = ("cache", "check", "report", "review")
_SHARED_KEY = re.compile(
    r"\+*(seed|cache_dir|workers|debug|logger|trainer\.(accelerator|precision|devices|loaders)"
    r"|hydra[/.]launcher|hydra\.searchpath)[=.]"
)

OmegaConf.register_new_resolver("vidoubt.groups", list_groups, replace=True)


@hydra.main(config_path="pkg://vidoubt.conf", config_name="config", version_base="1.3")
def _job(config: DictConfig) -> None:
    from vidoubt.runs.job import run_job

    run_job(config)


def main() -> None:
    command, *words = sys.argv[1:] or [""]
    limit_spinning()
    try:
        if command in _COMMANDS:
            run = pkgutil.resolve_name(f"vidoubt.runs.{command}.run_{command}")
            sys.exit(run(list(map(readable, words)) if command == "check" else words))
        error = _launch(sys.argv[1:])
        if not error and Launch.config and Launch.config.then:
            error = _launch(_sequel(Launch.config, get_args_parser().parse_args()))
    except (InputError, OSError) as refusal:
        error = f"Error: {refusal}"
    sys.exit(error)


def _launch(arguments: list[str]) -> str | None:
    """Returns what went wrong in the jobs, if anything did."""
    sys.argv[1:] = map(readable, arguments)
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
    from vidoubt.runs.summary import summarise

    error = summarise(Launch.config)
    return error or ("Error: the sweep was cut short." if is_cut_short else None)


def _sequel(config: DictConfig, flags: Namespace) -> list[str]:
    """The arguments for the experiment in `then`: those that any study takes, and a subfolder."""
    typed = as_typed(config.hydra.overrides.task) + as_typed(config.hydra.overrides.hydra)
    folder = quoted(str(launch_folder(config.hydra) / config.then))
    shared = filter(_SHARED_KEY.match, typed)
    sources = {"--config-dir": flags.config_dir, "--config-name": flags.config_name}
    given = (f"{flag}={value}" for flag, value in sources.items() if value)
    return ["-m", *given, f"experiment={config.then}", *shared, f"hydra.sweep.dir={folder}"]
