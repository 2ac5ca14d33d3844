"""From Hydra's objects to plain data."""

import textwrap
from importlib import resources
from pathlib import Path
from typing import Any, cast

from hydra.types import RunMode
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from vidoubt.errors import InputError

_CHOOSABLE = (
    *("experiment", "data", "model", "backbone", "trainer", "meta", "split", "sensor", "policy"),
    *("logger", "debug"),
)


def plain(config: DictConfig) -> dict[str, Any]:
    """A job's config or a part of it. Of a whole one, every key must be read by something."""
    try:
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value: add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    if "study" not in resolved:
        return resolved
    from vidoubt.cli.keys import without_helpers

    return without_helpers(resolved, config)


def as_typed(overrides: Any) -> list[str]:
    """Iterating over them would resolve any `${...}` in them, and in the wrong place."""
    return cast(list[str], OmegaConf.to_container(overrides))


def config_folder() -> Path:
    return Path(str(resources.files("vidoubt.conf")))


def list_groups() -> str:
    """For --help. Hydra's own list has the files that only other files use."""
    lines = []
    for group in _CHOOSABLE:
        names = sorted(path.stem for path in config_folder().glob(f"{group}/*.yaml"))
        options = ", ".join(name for name in names if not name.startswith("for_"))
        lines.append(textwrap.fill(f"{group}: {options}", 100, subsequent_indent="    "))
    return "\n".join([*lines, "hydra/launcher: basic, joblib, slurm, submitit_local"])


def launch_folder(hydra: Any) -> Path:
    """The sweep's folder, or that of a job launched alone."""
    return Path(hydra.sweep.dir if hydra.mode == RunMode.MULTIRUN else hydra.run.dir).resolve()
