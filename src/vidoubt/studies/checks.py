"""Stages that check a part's settings, so that a finished job need not import that part."""

from pathlib import Path
from typing import Any

from vidoubt.errors import InputError
from vidoubt.meta.model import check_model
from vidoubt.studies.building import build, check_node


def check_part(folder: Path, *, node: dict[str, Any], key: str, supplied: list[str]) -> None:
    """Stage: refuse a node that its `_target_` cannot take."""
    check_node(node, key, supplied)


def check_meta(folder: Path, *, key: str, meta: dict[str, Any]) -> None:
    """Stage: refuse a meta model's bad settings at once, rather than after hours of training."""
    model = build(meta, key)
    try:
        check_model(model)
    except InputError as error:
        raise InputError(f"{key}: {error}") from error
