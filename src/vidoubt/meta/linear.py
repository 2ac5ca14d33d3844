"""L1 logistic and linear regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from vidoubt.meta.history import Windows
from vidoubt.meta.inputs import Standardiser, blocks, columns, flat
from vidoubt.meta.lasso import logistic_path, squares_path
from vidoubt.meta.model import Arrays, Predictor, Rows, Task, Values


@dataclass(frozen=True)
class FittedLine:
    kind: ClassVar[str] = "linear"
    task: Task
    scale: Standardiser
    weights: Values
    intercept: float

    def __call__(self, windows: Windows) -> Values:
        parts = [flat(self.scale(windows[rows])) @ self.weights for rows in blocks(len(windows))]
        values = np.concatenate(parts) + self.intercept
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
        path = logistic_path if task is Task.CLASSIFY else squares_path
        features, penalties = columns(train.windows, scale), sorted(self.penalties, reverse=True)
        tried: list[tuple[float, Predictor]] = []
        for weights, intercept in path(features, train.target.astype(np.float64), penalties):
            candidate = FittedLine(task, scale, weights, intercept)
            loss = task.loss(validation.target, candidate(validation.windows))
            # A penalty that zeroes every weight says nothing about the next one.
            if tried and loss > tried[-1][0] and weights.any():
                break
            tried.append((loss, candidate))
        return min(tried, key=lambda each: each[0])[1]
