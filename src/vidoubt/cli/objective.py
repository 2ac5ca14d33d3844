"""The validation score that a job returns to a sweeper such as Optuna's."""

import math
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig, OmegaConf

from vidoubt.cli.config import study_class
from vidoubt.errors import InputError

if TYPE_CHECKING:
    from vidoubt.studies.study import Study

_VALIDATION = "val_"


def check_objective(study: Study[Any], sweeper: DictConfig) -> None:
    """Refuse to choose by a test score, or by one that the study does not have."""
    for name in (names := _names(study.config.objective)):
        if not name.startswith(_VALIDATION):
            raise InputError(
                f"objective={name} is not a validation score, and choosing by a test score would "
                f"flatter it. Use objective={_VALIDATION}{name.removeprefix('test_')}."
            )
    if "direction" in sweeper and not names:
        offered = f" Choose from {', '.join(study.objectives)}." if study.objectives else ""
        raise InputError(f"This sweeper needs objective=val_<score> to optimise.{offered}")
    directions(study, sweeper)


def directions(study: Study[Any], sweeper: DictConfig) -> dict[str, str]:
    """Whether each objective is to be minimised or maximised. The sweeper's setting comes first."""
    names = _names(study.config.objective)
    if "direction" not in sweeper or OmegaConf.is_interpolation(sweeper, "direction"):
        return {name: _direction(type(study), name) for name in names}
    if len(given := _names(sweeper.direction)) != len(names):
        raise InputError("hydra.sweeper.direction needs one value for each objective.")
    return dict(zip(names, given, strict=True))


def objective_value(
    objective: str | list[str] | None, metrics: Mapping[str, float | None]
) -> float | list[float] | None:
    """What the job returns to its sweeper."""
    values = []
    for name in _names(objective):
        if (value := metrics.get(name)) is None or math.isnan(value):
            known = [key for key in metrics if key.startswith(_VALIDATION) and key != name]
            raise InputError(
                f"objective={name} has no value in this job. Its validation scores are: "
                f"{', '.join(known) or 'none, for lack of labelled validation data'}."
            )
        values.append(value)
    return _returned(values)


def worst_value(directions: Mapping[str, str]) -> float | list[float] | None:
    """What a failed job returns. Given nothing, a sampler would keep trying the same region."""
    return _returned([math.inf if way == "minimize" else -math.inf for way in directions.values()])


def _returned(values: list[float]) -> float | list[float] | None:
    return values[0] if len(values) == 1 else values or None


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])


def _direction(study: type[Study[Any]], name: str) -> str:
    for pattern, direction in study.objectives.items():
        if fnmatchcase(name, pattern):
            return direction
    raise InputError(
        f"objective={name} is none of this study's objectives: {', '.join(study.objectives)}. For "
        "another score, add it to the study's `objectives`, or give Optuna hydra.sweeper.direction."
    )


def _resolve_directions(study: str, objective: Any) -> str | list[str]:
    found = [_direction(study_class({"_target_": study}), name) for name in _names(objective)]
    return found if len(found) > 1 else (found or ["maximize"])[0]


OmegaConf.register_resolver("vidoubt.direction", _resolve_directions, replace=True)
