"""Refuse the keys of a job's config that nothing reads."""

import importlib
import re
from collections.abc import Collection, Mapping
from functools import reduce
from operator import getitem
from types import ModuleType
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.arguments import is_within
from vidoubt.cli.dashboard import check_logger
from vidoubt.studies.rules import flat_items, unknown_key, unknown_keys

_LABELS = ("name", "logger", "hydra")
_INTERPOLATION = re.compile(r"\$\{\s*(?:oc\.(?:select|dict\.\w+):\s*)?(\.*)(\w[\w.]*)")


def study_settings(study: str) -> ModuleType:
    """The module with its `RULES`, `check_settings` and `idle_keys`."""
    return importlib.import_module(f"vidoubt.studies.{study}.settings")


def without_helpers(job: dict[str, Any], written: DictConfig) -> dict[str, Any]:
    """Refuses a key that the study does not know, unless it is a helper that another interpolates.

    A helper inside one of the study's groups would pass for a setting, so it must feed more than a
    label. It is removed, as those groups are passed on whole.
    """
    settings = study_settings(job["study"])
    for key in list(unknown_keys(job, settings.RULES)):
        *parents, name = key.split(".")
        is_in_group = any(is_within(known, parents[:1]) for known in settings.RULES)
        if not is_interpolated(key, interpolated_keys(written, _LABELS if is_in_group else ())):
            settings.check_settings(job)  # It can tell a group that is another study's.
            raise unknown_key(key, settings.RULES, f"the {job['study']} study")
        if is_in_group:
            del reduce(getitem, parents, job)[name]
    check_logger(job["logger"])
    return job


def interpolated_keys(config: DictConfig, skipped: Collection[str] = ()) -> set[str]:
    """Those that a `${...}` names, in a job's config or in Hydra's own, outside `skipped` keys."""
    written: Any = OmegaConf.to_container(config)
    if HydraConfig.initialized():
        written["hydra"] = OmegaConf.to_container(HydraConfig.get())
    return set(_named_in({key: each for key, each in written.items() if key not in skipped}))


def is_interpolated(key: str, interpolated: set[str]) -> bool:
    return is_within(key, interpolated) or any(is_within(each, [key]) for each in interpolated)


def _named_in(written: Mapping[str, Any]) -> list[str]:
    # Each leading dot goes up one level from the key that holds the interpolation.
    return [
        ".".join([*key.split(".")[: -len(dots)], name.rstrip(".")])
        for key, value in flat_items(written)
        for dots, name in _INTERPOLATION.findall(str(value))
    ]
