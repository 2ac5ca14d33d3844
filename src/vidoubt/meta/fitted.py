"""A meta model fitted to both tasks and calibrated, and its file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from vidoubt.errors import InputError
from vidoubt.meta.boosting import FittedTrees
from vidoubt.meta.calibration import Calibration
from vidoubt.meta.history import Windows
from vidoubt.meta.linear import FittedLinear
from vidoubt.meta.model import (
    MetaModel,
    Predictor,
    Rows,
    Storable,
    Task,
    Values,
    one_thread,
    predict_clipped,
)
from vidoubt.meta.neural import FittedNetwork
from vidoubt.store.formats import open_bundle, write_bundle

# A file only picks from this table, so it cannot choose any other code.
_STORABLE: dict[str, type[Storable]] = {
    each.kind: each for each in (FittedLinear, FittedNetwork, FittedTrees)
}


class Quality(NamedTuple):
    """Predictions of shape (rows,). `iou_low` to `iou_high` is a 90% interval for the true IoU."""

    p_false_positive: Values
    predicted_iou: Values
    iou_low: Values
    iou_high: Values


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel:
    """A meta classifier and regressor with their calibration, for rows of any kind.

    >>> from vidoubt.meta.linear import Linear
    >>> windows = np.random.default_rng(0).normal(size=(200, 1, 2))
    >>> iou = windows[:, 0, 0].clip(0, 1)
    >>> train, validation = Rows(windows[:150], iou[:150]), Rows(windows[150:], iou[150:])
    >>> model = FittedModel.fit(
    ...     Linear(penalties=[0.01]), train, validation, features=["a", "b"], seed=0, about={}
    ... )
    >>> model.predict(np.array([[[-2, 0]], [[2, 0]]])).p_false_positive.round().tolist()
    [1.0, 0.0]
    """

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
        """Fit both tasks, and calibrate them on the validation rows.

        Args:
            model: The meta model.
            train: Windows of shape (rows, lags, features), and each row's IoU as its target,
                which is 0 for a false positive.
            validation: The same, best from other videos.
            features: The features' names.
            seed: For the model's random numbers.
            about: Any JSON data to save with the model.
        """
        train, validation = (
            Rows(np.asarray(windows, np.float32), np.asarray(iou))
            for windows, iou in (train, validation)
        )
        _check_rows(train, validation)

        def for_task(task: Task, rows: Rows) -> Rows:
            return Rows(rows.windows, task.target(rows.target))

        with one_thread():
            predictors = {
                task: model.fit(task, for_task(task, train), for_task(task, validation), seed)
                for task in Task
            }
            raw = [predict_clipped(predictors[task], validation.windows) for task in Task]
        return cls(
            features=list(features),
            about=json.loads(json.dumps(dict(about))),
            window_shape=train.windows.shape[1:],
            predictors=predictors,
            calibration=Calibration.fit(validation.target, *raw),
        )

    def predict(self, windows: Windows) -> Quality:
        """Predict the quality of windows of shape (rows, lags, features)."""
        iou = self.raw(Task.REGRESS, windows)
        return Quality(self.p_false_positive(windows), iou, *self.calibration.interval(iou))

    def p_false_positive(self, windows: Windows) -> Values:
        """The calibrated probability alone, which spares running the regressor."""
        return self.calibration.probability(self.raw(Task.CLASSIFY, windows))

    def raw(self, task: Task, windows: Windows) -> Values:
        """One task's prediction before calibration."""
        windows = np.asarray(windows, np.float32)
        if windows.shape[1:] != self.window_shape:
            raise InputError(
                f"This meta model takes windows of shape (rows, lags, features) = "
                f"{(len(windows), *self.window_shape)}; got {windows.shape}."
            )
        if not len(windows):
            return np.empty(0, np.float32)
        return predict_clipped(self.predictors[task], windows)

    @property
    def is_storable(self) -> bool:
        """Whether both predictors are vidoubt's own. Loading others would run a file's code."""
        return all(type(each) in _STORABLE.values() for each in self.predictors.values())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file of plain arrays and JSON."""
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
        """Read a file that `save` wrote. Nothing in it is unpickled."""
        with open_bundle(Path(path), "a meta model") as (record, arrays):
            kinds = {task: _STORABLE[record["kinds"][task]] for task in Task}
            fitted = cls(
                features=record["features"],
                about=record["about"],
                window_shape=tuple(record["window_shape"]),
                predictors={task: kinds[task].from_arrays(task, arrays[task]) for task in Task},
                calibration=Calibration(**record["calibration"]),
            )
            # Arrays that do not match each other fail here, where the file is blamed.
            fitted.predict(np.zeros((1, *fitted.window_shape), np.float32))
        return fitted


def _check_rows(train: Rows, validation: Rows) -> None:
    for name, (windows, iou) in {"train": train, "validation": validation}.items():
        if windows.ndim != 3 or iou.shape != windows.shape[:1]:
            raise InputError(
                f"{name} needs windows of shape (rows, lags, features) and a target of shape "
                f"(rows,); got {windows.shape} and {iou.shape}."
            )
    if validation.windows.shape[1:] != train.windows.shape[1:]:
        raise InputError(
            f"validation has windows of shape {validation.windows.shape}, which does not match "
            f"train's {train.windows.shape}."
        )
    if not len(validation.target):
        raise InputError("A meta model needs validation rows, and has none.")
    if (zeros := np.count_nonzero(train.target == 0)) in (0, len(train.target)):
        raise InputError(
            f"A meta model needs true and false rows to learn from, but all {len(train.target)} "
            f"have IoU {'= 0' if zeros else '> 0'}."
        )
