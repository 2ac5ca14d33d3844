"""Gradient boosting with CatBoost, which is imported only to check, fit or predict."""

import inspect
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from vidoubt.errors import InputError
from vidoubt.meta.history import Windows, blocks, flat
from vidoubt.meta.model import Arrays, Predictor, Rows, Task, Values, dry_run_rows

if TYPE_CHECKING:
    from catboost import CatBoost, Pool

_LOGGING = {"logging_level", "silent", "verbose"}
# Made-up rows cannot judge settings that name features or files.
_NOT_IN_A_DRY_RUN = {
    "allow_writing_files",
    "feature_weights",
    "first_feature_use_penalties",
    "ignored_features",
    "input_borders",
    "monotone_constraints",
    "output_borders",
    "per_float_feature_quantization",
    "per_object_feature_penalties",
    "save_snapshot",
    "snapshot_file",
    "snapshot_interval",
    "train_dir",
}


class Boosting:
    """Gradient-boosted trees. Keeps the number of trees with the lowest validation loss.

    Args:
        **settings: Any of CatBoost's training parameters that suit both tasks, but for the loss.

    >>> rows = dry_run_rows(Task.REGRESS, rows=40, features=3)
    >>> Boosting(iterations=5, depth=2).fit(Task.REGRESS, rows, rows, seed=0)(rows.windows).shape
    (40,)
    """

    def __init__(self, **settings: Any) -> None:
        if given := settings.keys() & {"loss_function", "objective"}:
            raise InputError(f"{given.pop()} cannot be set: each of the two tasks has its own.")
        self._settings = settings

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        self._check_names()
        model = _booster(task, seed, self._settings)
        model.fit(_pool(*train), eval_set=_pool(*validation))
        for stamp in ("model_guid", "train_finish_time"):  # The same fit must give the same file.
            del model.get_metadata()[stamp]
        return FittedTrees(task, model)

    def check_settings(self) -> None:
        """Refuse what CatBoost would refuse on any data, by growing one tree for each task."""
        from catboost import CatBoostError

        self._check_names()
        if self._settings.get("task_type") == "GPU":  # The machine that launches may have none.
            return
        settings = {
            name: value
            for name, value in self._settings.items()
            if name not in _NOT_IN_A_DRY_RUN | _LOGGING
        }
        for task in Task:  # Some settings, such as class weights, suit one task only.
            pool = _pool(*dry_run_rows(task, rows=200, features=3))
            try:
                _booster(task, 0, settings).fit(pool, eval_set=pool, callbacks=[_StopAtOnce()])
            except (CatBoostError, TypeError, ValueError) as error:
                if "Too few sampling units" not in str(error):
                    raise InputError(f"CatBoost refuses these settings: {error}") from error

    def _check_names(self) -> None:
        from catboost import CatBoostClassifier

        known = inspect.signature(CatBoostClassifier).parameters
        for name in sorted(self._settings.keys() - known):
            hint = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
            raise InputError(f"{name} is not a setting of CatBoost.{hint}")


@dataclass(frozen=True)
class FittedTrees:
    """A fitted CatBoost model, stored in CatBoost's own binary format."""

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
        from catboost import CatBoost

        return cls(task, CatBoost().load_model(blob=arrays["trees"].tobytes()))


class _StopAtOnce:
    def after_iteration(self, info: object) -> bool:
        return False


def _booster(task: Task, seed: int, settings: dict[str, Any]) -> CatBoost:
    from catboost import CatBoost

    defaults = {
        "loss_function": "Logloss" if task is Task.CLASSIFY else "RMSE",
        "boost_from_average": True,
        "use_best_model": True,
        "thread_count": 1,
        "allow_writing_files": False,
    }
    # CatBoost refuses a setting that is given under two of its names.
    if "random_state" not in settings:
        defaults["random_seed"] = seed
    if not settings.keys() & _LOGGING:
        defaults["logging_level"] = "Silent"
    return CatBoost(defaults | settings)


def _pool(windows: Windows, target: Values | None = None) -> Pool:
    from catboost import FeaturesData, Pool

    # CatBoost reads column-major FeaturesData in place, and copies a plain array.
    features = np.empty((len(windows), windows[0].size), np.float32, order="F")
    for rows in blocks(len(windows)):
        features[rows] = flat(windows[rows])
    return Pool(FeaturesData(features), target, thread_count=1)
