"""Gradient boosting with CatBoost."""

from typing import Any

from catboost import CatBoost, Pool

from vidoubt.meta.model import Predictor, Rows, Task, flat


class Boosting:
    """Takes CatBoost's own settings, and keeps the number of trees that validates best."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        model = CatBoost(
            {
                "loss_function": "Logloss" if task is Task.CLASSIFY else "RMSE",
                "boost_from_average": True,
                "random_seed": seed,
                "thread_count": 1,
                "allow_writing_files": False,
                "logging_level": "Silent",
                **self._settings,
            }
        )
        train_pool, validation_pool = (
            Pool(flat(rows.windows), rows.target, thread_count=1) for rows in (train, validation)
        )
        model.fit(train_pool, eval_set=validation_pool, use_best_model=True)

        if task is Task.REGRESS:
            return lambda windows: model.predict(flat(windows), thread_count=1)
        return lambda windows: model.predict(flat(windows), "Probability", thread_count=1)[:, 1]
