"""The protocol that every meta model follows, and the simplest one."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from vidoubt.errors import InputError
from vidoubt.meta.history import Windows

Values = NDArray[np.floating]
Arrays = dict[str, NDArray]

Predictor = Callable[[Windows], Values]
"""From windows of shape (rows, lags, features) to predictions of shape (rows,)."""

SMALLEST_PROBABILITY = 1e-6


class Task(StrEnum):
    """Meta classification (is the IoU 0?) or meta regression (what is the IoU?).

    Each value names the column of predictions that the task fills.
    """

    CLASSIFY = "p_false_positive"
    REGRESS = "predicted_iou"

    def target(self, iou: Values) -> Values:
        """What the task predicts: 1 for a false positive and 0 otherwise, or the IoU itself."""
        return (iou == 0).astype(np.float32) if self is Task.CLASSIFY else iou

    def loss(self, target: Values, prediction: Values) -> float:
        """The log loss or mean squared error, which every choice on validation rows minimises."""
        prediction = prediction.astype(np.float64).clip(0, 1)
        if self is Task.REGRESS:
            return float(np.mean((target - prediction) ** 2))
        likelihood = np.where(target == 1, prediction, 1 - prediction)
        return float(-np.log(likelihood.clip(SMALLEST_PROBABILITY)).mean())


class Rows(NamedTuple):
    """Examples to fit to: `windows` of shape (rows, lags, features), `target` of shape (rows,)."""

    windows: Windows
    target: Values


class MetaModel(Protocol):
    """What `meta._target_` builds: any object with this `fit` method.

    One object serves every split and both tasks, and is pickled for worker processes, so it holds
    settings only. It may also have a method `check_settings()`, which `check_model` calls.

    >>> class Median:
    ...     def fit(self, task, train, validation, seed):
    ...         median = np.median(train.target)
    ...         return lambda windows: np.full(len(windows), median)
    >>> rows = Rows(np.zeros((3, 1, 4), np.float32), np.array([0.0, 0.5, 0.7]))
    >>> predict = Median().fit(Task.REGRESS, rows, rows, seed=0)
    >>> predict(rows.windows)
    array([0.5, 0.5, 0.5])
    """

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        """Fit one task, and return a function that predicts it.

        Args:
            task: Whether to predict the probability that the IoU is 0, or the IoU.
            train: The rows to learn from. Windows are float32 and not scaled, with the current
                frame at lag 0. The target is already the task's own.
            validation: Rows for early stopping and any other choice.
            seed: For all random numbers.

        Returns:
            A function from windows to one number a row. The caller clips these to [0, 1].
        """


class Storable(Protocol):
    """A predictor that plain arrays describe in full, so that loading it runs no stored code."""

    kind: ClassVar[str]

    def __call__(self, windows: Windows) -> Values: ...

    def arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self: ...


class Naive:
    """Predicts the majority class, or the mean IoU."""

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        mean = train.target.mean()
        answer = mean.round() if task is Task.CLASSIFY else mean
        return lambda windows: np.full(len(windows), answer)


def check_model(model: MetaModel) -> None:
    """Raise `InputError` if a meta model cannot work, whatever the data.

    Settings that only need more or other data pass. This may import the model's library.

    >>> check_model(Naive())
    >>> check_model("linear")
    Traceback (most recent call last):
    vidoubt.errors.InputError: str is no meta model: it needs fit(task, train, validation, seed).
    """
    try:
        inspect.signature(model.fit).bind("task", "train", "validation", "seed")
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"{type(model).__name__} is no meta model: it needs fit(task, train, validation, seed)."
        ) from error
    if hasattr(model, "check_settings"):
        model.check_settings()


def dry_run_rows(task: Task, rows: int, features: int) -> Rows:
    """Made-up rows, half of them false positives, on which a library can try its settings."""
    windows = np.random.default_rng(0).normal(size=(rows, 1, features)).astype(np.float32)
    rank = windows[:, 0, 0].argsort().argsort()
    return Rows(windows, task.target(np.linspace(-1, 1, rows, dtype=np.float32).clip(0)[rank]))


def predict_clipped(predictor: Predictor, windows: Windows) -> Values:
    """Call a predictor, which may be a user's, and return float32 values from 0 to 1."""
    values = np.asarray(predictor(windows))
    if values.shape != (len(windows),):
        raise InputError(
            f"A meta model must predict one number a row, of shape ({len(windows)},); "
            f"got {values.shape}."
        )
    return values.clip(0, 1).astype(np.float32)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit the loaded libraries to one thread, so that results do not depend on the machine."""
    # Torch comes first: under OpenMP's limit it would report one thread, and be left with that.
    with one_torch_thread(), threadpool_limits(1):
        yield


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit torch alone, if it is imported. This is cheap enough for every prediction."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
