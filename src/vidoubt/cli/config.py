"""From Hydra's config of a job to its study."""

import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import fields
from functools import cache, reduce
from importlib import resources
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, MissingMandatoryValue, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from vidoubt.cli.arguments import by_key
from vidoubt.errors import InputError
from vidoubt.keys import flat_items, is_within

if TYPE_CHECKING:
    from vidoubt.studies.study import Study

_HELPER_GROUPS = ("common", "hydra", "shrink")
_REPLACEABLE = ("data", "meta", "split", "optimizer", "scheduler", "logger")
_LABELS = ("name", "logger", "hydra")
_INTERPOLATION = re.compile(r"\$\{\s*(?:oc\.(?:select|dict\.\w+):\s*)?(\.*)(\w[\w.]*)")


class OpenJob(NamedTuple):
    study: Study[Any]
    values: dict[str, Any]
    """The whole config, as plain data."""
    helpers: list[str]
    """The keys that the study does not know, and that other keys interpolate."""


def open_job(config: DictConfig) -> OpenJob:
    """Check a job's config against its study's schema, and build the study."""
    from vidoubt.studies.building import build
    from vidoubt.studies.config import StudyConfig, parse

    values = without_preset_keys(plain(config), HydraConfig.get())
    kind = study_class(values["study"])
    reader = f"the {kind.name} study"
    if not kind.schema:
        common = {each.name: values.get(each.name) for each in fields(StudyConfig)}
        parse(StudyConfig, common, reader=reader)
        OmegaConf.set_readonly(untyped := OmegaConf.masked_copy(config, list(values)), True)
        return OpenJob(build(values["study"], "study", config=untyped), values, [])
    settings, helpers = deepcopy(values), _helpers(values, config, kind.schema)
    for key in helpers:
        _remove(settings, key.split("."))
    typed = parse(kind.schema, settings, reader=reader)
    return OpenJob(build(values["study"], "study", config=typed), values, helpers)


def without_preset_keys(values: dict[str, Any], hydra: Any) -> dict[str, Any]:
    """Let `meta._target_=mine.Model` replace a part of ours, whose preset is still in the config.

    Of that preset's keys, the user's `_target_` gets those that its signature takes. A key that was
    typed stays in any case, and so is refused if it is of no use.
    """
    from vidoubt.studies.building import ANY_ARGUMENT, named_arguments

    typed = by_key(as_typed(hydra.overrides.task))
    for key, node, presets in _replaced_parts(values, hydra):
        if ANY_ARGUMENT in (taken := named_arguments(node, key)):
            continue
        inherited = {name for preset in presets for name in preset if not name.startswith("_")}
        for name in inherited.intersection(node).difference(taken):
            if not any(is_within(each, [f"{key}.{name}"]) for each in typed):
                del node[name]
    return values


def study_class(node: Any) -> type[Study[Any]]:
    """The class that the `study` key names."""
    from vidoubt.studies.building import locate
    from vidoubt.studies.study import Study

    kind = locate(node, "study") if isinstance(node, Mapping) else None
    if not (isinstance(kind, type) and issubclass(kind, Study)):
        raise InputError("study._target_ must name a subclass of vidoubt.studies.study.Study.")
    return kind


def plain(config: DictConfig) -> dict[str, Any]:
    """Resolve a config. A group's empty file leaves an empty table at the top, which is dropped."""
    try:
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value: add {error.full_key}=...") from error
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    return {key: value for key, value in resolved.items() if value != {} or key != "debug"}


def interpolated_keys(config: DictConfig, skipped: Collection[str] = ()) -> set[str]:
    """Those that a `${...}` names, in a job's config or in Hydra's own, outside `skipped` keys."""
    written: Any = OmegaConf.to_container(config)
    if HydraConfig.initialized():
        written["hydra"] = OmegaConf.to_container(HydraConfig.get())
    # Each leading dot goes up one level from the key that holds the interpolation.
    return {
        ".".join([*key.split(".")[: -len(dots)], name.rstrip(".")])
        for key, value in flat_items(written)
        if not is_within(key, skipped)
        for dots, name in _INTERPOLATION.findall(str(value))
    }


def is_interpolated(key: str, interpolated: set[str]) -> bool:
    return is_within(key, interpolated) or any(is_within(each, [key]) for each in interpolated)


def as_typed(overrides: Any) -> list[str]:
    """Hydra's list of overrides. Iterating over it would resolve any `${...}` in them."""
    return cast(list[str], OmegaConf.to_container(overrides))


def launch_folder(hydra: Any) -> Path:
    """The sweep's folder, or that of a job launched alone."""
    return Path(hydra.sweep.dir if hydra.mode == RunMode.MULTIRUN else hydra.run.dir).resolve()


def config_folder() -> Path:
    return Path(str(resources.files("vidoubt.conf")))


def is_preset(group: str, option: str) -> bool:
    """Whether this option of a config group is one of vidoubt's."""
    return (config_folder() / group / f"{option}.yaml").is_file()


def list_groups() -> str:
    """The config groups, for --help. Hydra's own list has the files that only other files use."""
    lines = []
    for group in sorted(config_folder().iterdir()):
        names = sorted(path.stem for path in group.glob("*.yaml"))
        if names and group.name not in _HELPER_GROUPS:
            options = ", ".join(name for name in names if not name.startswith("for_"))
            lines.append(textwrap.fill(f"{group.name}: {options}", 100, subsequent_indent="    "))
    hydras = [
        "hydra/launcher: basic, joblib, slurm, submitit_local",
        "hydra/sweeper: basic, optuna",
    ]
    return "\n".join([*lines, *hydras])


def _replaced_parts(
    values: dict[str, Any], hydra: Any
) -> Iterator[tuple[str, dict[str, Any], list[dict[str, Any]]]]:
    """Each key and node where a preset of ours got another `_target_`, with its group's presets."""
    for choice, option in hydra.runtime.choices.items():
        group, _, package = choice.partition("@")
        if group in _REPLACEABLE and is_preset(group, option):
            key, presets = package or group, _presets(group)
            node = reduce(getitem, key.split("."), values)
            if node.get("_target_") not in {None, *(each.get("_target_") for each in presets)}:
                yield key, node, presets


@cache
def _presets(group: str) -> list[dict[str, Any]]:
    files = config_folder().glob(f"{group}/*.yaml")
    contents = (yaml.safe_load(path.read_text("utf-8")) or {} for path in files)
    # A file that also sets keys of other groups has its own under the group's name.
    return [each[group] if isinstance(each.get(group), dict) else each for each in contents]


def _helpers(values: dict[str, Any], written: DictConfig, schema: type) -> list[str]:
    """Inside one of the study's groups a helper would pass for a setting, so it must feed one."""
    from vidoubt.studies.config import unknown_keys

    if not (unknown := unknown_keys(schema, values)):
        return []
    groups = [each.name for each in fields(schema)]
    anywhere, in_settings = interpolated_keys(written), interpolated_keys(written, _LABELS)
    return [
        key
        for key in unknown
        if is_interpolated(key, in_settings if is_within(key, groups) else anywhere)
    ]


def _remove(config: dict[str, Any], path: list[str]) -> None:
    """Remove a key, and the tables that it leaves empty."""
    parent = reduce(getitem, path[:-1], config)
    del parent[path[-1]]
    if not parent and path[:-1]:
        _remove(config, path[:-1])
