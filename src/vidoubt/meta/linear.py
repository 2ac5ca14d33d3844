"""L1 logistic and linear regression."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression

from vidoubt.meta.history import Windows
from vidoubt.meta.model import Arrays, Predictor, Rows, Standardiser, Task, Values, flat

Line = tuple[Values, float]
"""Weights and intercept."""


@dataclass(frozen=True)
class FittedLine:
    kind: ClassVar[str] = "linear"
    task: Task
    scale: Standardiser
    weights: Values
    intercept: float

    def __call__(self, windows: Windows) -> Values:
        values = flat(self.scale(windows)) @ self.weights + self.intercept
        return expit(values) if self.task is Task.CLASSIFY else values

    def arrays(self) -> Arrays:
        line = {"weights": self.weights, "intercept": np.asarray(self.intercept)}
        return self.scale._asdict() | line

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self:
        scale = Standardiser(arrays["mean"], arrays["scale"])
        return cls(task, scale, arrays["weights"], float(arrays["intercept"]))


@dataclass(frozen=True, kw_only=True)
class Linear:
    """Tries `penalties` from the strongest down, until one is worse on validation rows."""

    penalties: Sequence[float]

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        scale = Standardiser.of(train.windows)
        features = flat(scale(train.windows)).astype(np.float64)
        path = self._logistic_path if task is Task.CLASSIFY else self._lasso_path
        tried: list[tuple[float, Predictor]] = []
        with warnings.catch_warnings():
            # Validation rows judge each fit as it stands.
            warnings.simplefilter("ignore", ConvergenceWarning)
            for line in path(features, train.target.astype(np.float64), seed):
                candidate = FittedLine(task, scale, *line)
                loss = task.loss(validation.target, candidate(validation.windows))
                # A penalty that zeroes every weight says nothing about the next one.
                if tried and loss > tried[-1][0] and line[0].any():
                    break
                tried.append((loss, candidate))
        return min(tried, key=lambda each: each[0])[1]

    def _logistic_path(self, features: Values, target: Values, seed: int) -> Iterator[Line]:
        for penalty in sorted(self.penalties, reverse=True):
            model = LogisticRegression(
                C=1 / (penalty * len(features)),
                l1_ratio=1,
                solver="liblinear",
                tol=1e-2,
                # liblinear penalises the intercept too; this makes that count for little.
                intercept_scaling=10,
                random_state=seed,
            ).fit(features, target)
            yield model.coef_[0], model.intercept_[0]

    def _lasso_path(self, features: Values, target: Values, seed: int) -> Iterator[Line]:
        mean = features.mean(axis=0)
        centred = np.asfortranarray(features - mean)
        model = Lasso(
            fit_intercept=False, precompute=centred.T @ centred, warm_start=True, tol=1e-3
        )
        for penalty in sorted(self.penalties, reverse=True):
            model.set_params(alpha=penalty).fit(centred, target - target.mean(), check_input=False)
            yield model.coef_.copy(), target.mean() - mean @ model.coef_
