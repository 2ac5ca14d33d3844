"""A network of one hidden layer and one output: its answers, its gradients and its file."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from vidoubt.meta.history import Windows
from vidoubt.meta.inputs import Standardiser, blocks
from vidoubt.meta.layers import Backward, Floats, Units, dense, lstm
from vidoubt.meta.model import Arrays, Task, Values

# The names in a file.
_OUTPUT = ["1.weight", "1.bias"]
_DENSE = ["0.1.weight", "0.1.bias"]
_LSTM = [f"0.lstm.{name}_l0" for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


@dataclass(frozen=True)
class FittedNetwork:
    kind: ClassVar[str] = "network"
    scale: Standardiser
    is_recurrent: bool
    lags: int
    weights: list[Floats]
    """The output's matrix and bias, then the hidden layer's weights."""

    def __call__(self, windows: Windows) -> Values:
        parts = [self._forward(self.scale(windows[rows]))[0] for rows in blocks(len(windows))]
        return np.concatenate(parts)

    def gradients(self, task: Task, scaled: Windows, target: Floats) -> list[Floats]:
        """Of the batch's mean log loss or squared error, in each of `weights`."""
        answer, hidden, backward = self._forward(scaled)
        in_logit = (answer - target) / len(target)
        if task is Task.REGRESS:
            in_logit *= 2 * answer * (1 - answer)
        in_output = [(hidden @ in_logit)[None], in_logit.sum(keepdims=True)]
        return in_output + backward(self.weights[0].T * in_logit)

    def arrays(self) -> Arrays:
        shape = np.array([self.is_recurrent, self.lags, self.weights[0].size])
        weights = dict(zip(_names(self.is_recurrent), self.weights, strict=True))
        return self.scale._asdict() | {"shape": shape} | weights

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self:
        is_recurrent, lags, _ = arrays["shape"].tolist()
        weights = [arrays[name] for name in _names(is_recurrent)]
        return cls(Standardiser(arrays["mean"], arrays["scale"]), is_recurrent, lags, weights)

    def _forward(self, scaled: Windows) -> tuple[Floats, Units, Backward]:
        matrix, bias, *others = self.weights
        hidden, backward = (lstm if self.is_recurrent else dense)(others, scaled)
        return expit(matrix[0] @ hidden + bias), hidden, backward


def _names(is_recurrent: bool) -> list[str]:
    return _OUTPUT + (_LSTM if is_recurrent else _DENSE)
