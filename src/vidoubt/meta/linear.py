"""L1-penalised logistic and linear regression with scikit-learn, which only fitting imports."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import MinLen
from scipy.special import expit

from vidoubt.bounds import Positive
from vidoubt.errors import InputError
from vidoubt.meta.history import Standardiser, Table, Windows, blocks, flat
from vidoubt.meta.model import Arrays, Predictor, Rows, Task, Values, one_thread

_Path = Iterator[tuple[Values, float]]
"""The coefficients and the intercept, for one penalty after another."""

_TOLERANCES = (1e-5, 1e-3)
"""The logistic solver stops at a gradient the size of the penalty, but within these limits."""
_ATTEMPTS = ((np.float32, 1), (np.float64, 1), (np.float64, 100))
"""Precisions, and multiples of that tolerance. Float32 is faster, but the solver raises
ConvergenceWarning if rounding stalls its line search, as it may where the classes are separable."""


@dataclass(frozen=True, kw_only=True)
class Linear:
    """L1 logistic regression and the lasso, on standardised features.

    Args:
        penalties: Weights of the L1 norm beside the mean loss. They are tried from the strongest
            down, each fit starting from the last, until the validation loss rises.

    >>> from vidoubt.meta.model import dry_run_rows
    >>> rows = dry_run_rows(Task.REGRESS, rows=200, features=3)  # Only feature 0 matters.
    >>> fitted = Linear(penalties=[0.1]).fit(Task.REGRESS, rows, rows, seed=0)
    >>> np.flatnonzero(fitted.coefficients).tolist()
    [0]
    """

    penalties: Annotated[list[Positive], MinLen(1)]

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        from sklearn.exceptions import ConvergenceWarning

        standardise = Standardiser.fit(train.windows)
        path = _logistic_path if task is Task.CLASSIFY else _lasso_path
        features, penalties = flat(standardise(train.windows)), sorted(self.penalties, reverse=True)
        tried: list[tuple[float, Predictor]] = []
        # Lags are nearly collinear, so weak penalties may run out of iterations. Validation rows
        # judge those fits like any other.
        with (
            one_thread(),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            for coefficients, intercept in path(features, train.target, penalties):
                candidate = FittedLinear(task, standardise, coefficients, intercept)
                loss = task.loss(validation.target, candidate(validation.windows))
                # A penalty that zeroes every coefficient says nothing about the next one.
                if tried and loss > tried[-1][0] and coefficients.any():
                    break
                tried.append((loss, candidate))
        return min(tried, key=lambda each: each[0])[1]


@dataclass(frozen=True)
class FittedLinear:
    """A fitted linear model, with a coefficient for each feature at each lag."""

    kind: ClassVar[str] = "linear"
    task: Task
    standardise: Standardiser
    coefficients: Values
    intercept: float

    def __call__(self, windows: Windows) -> Values:
        # Unlike `@`, einsum starts no BLAS threads, which are slow when other cores are busy.
        parts = [
            np.einsum("rf,f->r", flat(self.standardise(windows[rows])), self.coefficients)
            for rows in blocks(len(windows))
        ]
        values = np.concatenate(parts) + self.intercept
        return expit(values) if self.task is Task.CLASSIFY else values

    def arrays(self) -> Arrays:
        own = {"weights": self.coefficients, "intercept": np.asarray(self.intercept)}
        return self.standardise._asdict() | own

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self:
        standardise = Standardiser(arrays["mean"], arrays["scale"])
        return cls(task, standardise, arrays["weights"], float(arrays["intercept"]))


def _logistic_path(features: Table, target: Values, penalties: list[float]) -> _Path:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(l1_ratio=1, solver="newton-cd-gram", warm_start=True)
    for penalty in penalties:
        tolerance = float(np.clip(penalty, *_TOLERANCES))
        for dtype, slack in _ATTEMPTS:
            model.set_params(alpha=penalty * len(target), tol=slack * tolerance)
            with suppress(ConvergenceWarning):
                model.fit(features.astype(dtype, copy=False), target)
                break
        else:
            raise InputError(f"penalties: the logistic solver fails at {penalty}. Use larger ones.")
        yield model.coef_[0].astype(np.float64), float(model.intercept_[0])


def _lasso_path(features: Table, target: Values, penalties: list[float]) -> _Path:
    """Centres `features` in place, since `lasso_path` fits no intercept."""
    from sklearn.linear_model import lasso_path

    means, mean_target = features.mean(axis=0, dtype=np.float64), target.mean(dtype=np.float64)
    features -= means.astype(np.float32)
    _, path, _ = lasso_path(
        features,
        (target - mean_target).astype(np.float32),
        alphas=penalties,
        precompute=features.T @ features,
        copy_X=False,
    )
    for coefficients in path.T.astype(np.float64):
        yield coefficients, float(mean_target - means @ coefficients)
