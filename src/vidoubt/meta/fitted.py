"""A meta model that is fitted, calibrated and can be kept in a file."""

import json
import os
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from threadpoolctl import threadpool_limits

from vidoubt.errors import InputError
from vidoubt.meta.calibration import Calibration
from vidoubt.meta.history import Windows
from vidoubt.meta.model import MetaModel, Predictor, Rows, Storable, Task, Values
from vidoubt.store.formats import open_bundle, write_bundle

if TYPE_CHECKING:  # The cache finds the code behind a result by its imports.
    from vidoubt.meta import boosting, linear, networks  # noqa: F401

# A file only picks from this list, and only the one picked is imported.
_STORABLE = {
    "boosting": "vidoubt.meta.boosting.FittedTrees",
    "linear": "vidoubt.meta.linear.FittedLine",
    "network": "vidoubt.meta.networks.FittedNetwork",
}


class Quality(NamedTuple):
    """One value a row. The true IoU lies between `iou_low` and `iou_high` nine times in ten."""

    p_false_positive: Values
    predicted_iou: Values
    iou_low: Values
    iou_high: Values


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    features: list[str]
    about: dict[str, Any]
    """The caller's own JSON data."""
    window_shape: tuple[int, ...]
    """Lags and features, of one row."""
    predictors: Mapping[Task, Predictor]
    calibration: Calibration

    @classmethod
    def fit(
        cls,
        model: MetaModel,
        train: Rows,
        validation: Rows,
        *,
        features: Sequence[str],
        seed: int,
        about: Mapping[str, Any],
    ) -> FittedModel:
        """Each target is the IoU, 0 for a false positive. `validation` also calibrates."""
        _check_rows(train, validation)

        def for_task(task: Task, rows: Rows) -> Rows:
            return Rows(rows.windows, task.target(rows.target))

        with threadpool_limits(1):
            predictors = {
                task: model.fit(task, for_task(task, train), for_task(task, validation), seed)
                for task in Task
            }
            answers = [predictors[task](validation.windows).clip(0, 1) for task in Task]
        return cls(
            features=list(features),
            about=json.loads(json.dumps(dict(about))),
            window_shape=train.windows.shape[1:],
            predictors=predictors,
            calibration=Calibration.fit(validation.target, *answers),
        )

    def predict(self, windows: Windows) -> Quality:
        iou = self.raw(Task.REGRESS, windows)
        return Quality(self.p_false_positive(windows), iou, *self.calibration.interval(iou))

    def p_false_positive(self, windows: Windows) -> Values:
        return self.calibration.probability(self.raw(Task.CLASSIFY, windows))

    def raw(self, task: Task, windows: Windows) -> Values:
        """The meta model's own answer, before calibration."""
        windows = np.asarray(windows, np.float32)
        if windows.shape[1:] != self.window_shape:
            raise InputError(
                f"This meta model takes windows of shape (rows, lags, features) = "
                f"{(len(windows), *self.window_shape)}; got {windows.shape}."
            )
        answer = self.predictors[task](windows) if len(windows) else np.empty(0)
        return answer.clip(0, 1).astype(np.float32)

    @property
    def is_storable(self) -> bool:
        """Only vidoubt's own meta models are: loading another would mean running its code."""
        return all(getattr(each, "kind", None) in _STORABLE for each in self.predictors.values())

    def save(self, path: str | os.PathLike[str]) -> None:
        if not self.is_storable:
            raise InputError(f"{path}: only linear, boosting, mlp and lstm models can be saved.")
        kinds, arrays = {}, {}
        for task, predictor in self.predictors.items():
            predictor = cast(Storable, predictor)
            kinds[task.value], arrays[task.value] = predictor.kind, predictor.arrays()
        record = {
            "features": self.features,
            "about": self.about,
            "window_shape": self.window_shape,
            "calibration": self.calibration._asdict(),
            "kinds": kinds,
        }
        write_bundle(Path(path), record, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FittedModel:
        with open_bundle(Path(path), "a meta model") as (record, arrays):
            kinds = {task: pkgutil.resolve_name(_STORABLE[record["kinds"][task]]) for task in Task}
            fitted = cls(
                features=record["features"],
                about=record["about"],
                window_shape=tuple(record["window_shape"]),
                predictors={task: kinds[task].from_arrays(task, arrays[task]) for task in Task},
                calibration=Calibration(**record["calibration"]),
            )
            fitted.predict(np.zeros((1, *fitted.window_shape), np.float32))  # Its parts agree.
        return fitted


def _check_rows(train: Rows, validation: Rows) -> None:
    if not len(validation.target):
        raise InputError("A meta model needs validation rows, and has none.")
    if (zeros := np.count_nonzero(train.target == 0)) in (0, len(train.target)):
        raise InputError(
            f"A meta model needs true and false rows to learn from, but all {len(train.target)} "
            f"have IoU {'= 0' if zeros else '> 0'}."
        )
