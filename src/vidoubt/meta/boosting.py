"""Gradient boosting with CatBoost."""

import inspect
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

import numpy as np
from catboost import CatBoost, CatBoostClassifier, FeaturesData, Pool
from scipy.special import expit

from vidoubt.errors import InputError
from vidoubt.meta.history import Windows
from vidoubt.meta.inputs import columns
from vidoubt.meta.model import Arrays, Predictor, Rows, Task, Values


@dataclass(frozen=True)
class FittedTrees:
    kind: ClassVar[str] = "boosting"
    task: Task
    model: CatBoost

    def __call__(self, windows: Windows) -> Values:
        values = self.model.predict(_pool(windows), "RawFormulaVal", thread_count=1)
        return expit(values) if self.task is Task.CLASSIFY else values

    def arrays(self) -> Arrays:
        with TemporaryDirectory() as folder:
            path = Path(folder, "trees.cbm")
            self.model.save_model(str(path))
            return {"trees": np.fromfile(path, np.uint8)}

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self:
        return cls(task, CatBoost().load_model(blob=arrays["trees"].tobytes()))


class Boosting:
    """Takes CatBoost's own settings, and keeps the number of trees that validates best."""

    def __init__(self, **settings: Any) -> None:
        if given := settings.keys() & {"loss_function", "objective"}:
            raise InputError(f"{given.pop()} cannot be set: each of the two tasks has its own.")
        known = inspect.signature(CatBoostClassifier).parameters
        for name in settings.keys() - known:
            hint = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
            raise InputError(f"{name} is not a setting of CatBoost.{hint}")
        self._settings = settings

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        model = CatBoost(
            {
                "loss_function": "Logloss" if task is Task.CLASSIFY else "RMSE",
                "boost_from_average": True,
                "use_best_model": True,
                "random_seed": seed,
                "thread_count": 1,
                "allow_writing_files": False,
                "logging_level": "Silent",
                **self._settings,
            }
        )
        model.fit(_pool(*train), eval_set=_pool(*validation))
        for stamp in ("model_guid", "train_finish_time"):  # The same fit must give the same file.
            del model.get_metadata()[stamp]
        return FittedTrees(task, model)


def _pool(windows: Windows, target: Values | None = None) -> Pool:
    # CatBoost reads FeaturesData in place, and a plain array a column at a time.
    return Pool(FeaturesData(columns(windows).T), target, thread_count=1)
