"""Any pair of scikit-learn estimators as a meta model."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from vidoubt.errors import InputError
from vidoubt.meta.history import flat
from vidoubt.meta.model import Predictor, Rows, Task, dry_run_rows

_DRY_RUN_SHAPES = ((40, 3), (120, 30))
_ABOUT_DATA = re.compile(r"sample|feature|column|\brows?\b|data|enough|too few", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Estimators:
    """Fits clones of two estimators to standardised, flattened windows.

    Validation rows are not used. Each `random_state` that is None gets the split's seed.

    Args:
        classifier: An estimator or pipeline with `predict_proba`.
        regressor: An estimator or pipeline with `predict`.

    >>> from sklearn.linear_model import LogisticRegression, Ridge
    >>> model = Estimators(classifier=LogisticRegression(), regressor=Ridge())
    >>> rows = dry_run_rows(Task.CLASSIFY, rows=40, features=3)
    >>> model.fit(Task.CLASSIFY, rows, rows, seed=0)(rows.windows).shape
    (40,)
    """

    classifier: Any
    regressor: Any

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        from sklearn.base import clone
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        estimator = clone(self.classifier if task is Task.CLASSIFY else self.regressor)
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, seed))
        model = make_pipeline(StandardScaler(), estimator).fit(flat(train.windows), train.target)
        if task is Task.REGRESS:
            return lambda windows: model.predict(flat(windows))
        return lambda windows: model.predict_proba(flat(windows))[:, 1]

    def check_settings(self) -> None:
        """Refuse what scikit-learn would refuse on any data."""
        for task, key, method in (
            (Task.CLASSIFY, "classifier", "predict_proba"),
            (Task.REGRESS, "regressor", "predict"),
        ):
            estimator = getattr(self, key)
            if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
                raise InputError(f"{key} must be a scikit-learn estimator; got {estimator!r}.")
            with warnings.catch_warnings(action="ignore"):  # They would be about made-up rows.
                errors = self._dry_run(task)
                if not errors:
                    continue
                if _lacks(estimator, method):
                    raise InputError(f"{key} needs {method}, and {estimator!r} has none.")
                if error := _invalid_parameter(estimator) or _whatever_the_data(errors):
                    raise InputError(f"{key}: {error}") from error

    def _dry_run(self, task: Task) -> list[Exception]:
        """The errors on made-up rows of each shape, or none if any shape works."""
        errors = []
        for shape in _DRY_RUN_SHAPES:
            rows = dry_run_rows(task, *shape)
            try:
                self.fit(task, rows, rows, seed=0)(rows.windows)
            except Exception as error:
                errors.append(error)
            else:
                return []
        return errors


def _lacks(estimator: Any, method: str) -> bool:
    # Stacking with the default final estimator gains its methods only in a fit.
    is_undecided = any(
        name.endswith("final_estimator") and value is None
        for name, value in estimator.get_params().items()
    )
    return not is_undecided and not hasattr(estimator, method)


def _invalid_parameter(estimator: Any) -> Exception | None:
    """scikit-learn's complaint about a parameter of the estimator or of one nested in it.

    It checks them as a fit begins, and raises an error that is both a ValueError and a TypeError.
    """
    from sklearn.base import clone

    for part in (estimator, *estimator.get_params().values()):
        with suppress(Exception):  # With no data, every fit fails in one way or another.
            try:
                clone(part).fit(None, None)
            except TypeError as error:
                if isinstance(error, ValueError) and type(part).__name__ in str(error):
                    return error
    return None


def _whatever_the_data(errors: list[Exception]) -> Exception | None:
    """The error, if it is the same for data of every shape and does not speak of the data."""
    first, *others = map(str, errors)
    is_same = all(other == first for other in others)
    return errors[0] if is_same and not _ABOUT_DATA.search(first) else None
