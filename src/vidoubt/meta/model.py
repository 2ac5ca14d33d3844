"""What a meta model is, and the parts that all of them share."""

from collections.abc import Callable
from enum import StrEnum
from typing import ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from vidoubt.meta.history import Windows

Values = NDArray[np.floating]
Predictor = Callable[[Windows], Values]
Arrays = dict[str, NDArray]

SMALLEST_PROBABILITY = 1e-6


class Task(StrEnum):
    """Each value names the column of predictions that the task fills."""

    CLASSIFY = "p_false_positive"
    REGRESS = "predicted_iou"

    def target(self, iou: Values) -> Values:
        return (iou == 0).astype(np.float32) if self is Task.CLASSIFY else iou

    def loss(self, target: Values, prediction: Values) -> float:
        """Log loss or squared error: what every choice on validation rows minimises."""
        prediction = prediction.astype(np.float64).clip(0, 1)
        if self is Task.REGRESS:
            return float(np.mean((target - prediction) ** 2))
        likelihood = np.where(target == 1, prediction, 1 - prediction)
        return float(-np.log(likelihood.clip(SMALLEST_PROBABILITY)).mean())


class Rows(NamedTuple):
    windows: Windows
    target: Values


class MetaModel(Protocol):
    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        """Learn from `train`, and make every choice on `validation`."""


@runtime_checkable
class Storable(Protocol):
    """A predictor that plain arrays describe in full, so that loading it runs no stored code."""

    kind: ClassVar[str]

    def __call__(self, windows: Windows) -> Values: ...

    def arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self: ...


class Naive:
    """The majority class, or the mean IoU."""

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        mean = train.target.mean()
        answer = mean.round() if task is Task.CLASSIFY else mean
        return lambda windows: np.full(len(windows), answer)
