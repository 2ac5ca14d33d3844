"""Training the shallow network and the shallow LSTM."""

from copy import deepcopy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy.special import logit

from vidoubt.meta.adam import Adam
from vidoubt.meta.inputs import Standardiser, blocks
from vidoubt.meta.layers import Floats
from vidoubt.meta.model import Predictor, Rows, Task
from vidoubt.meta.networks import FittedNetwork


@dataclass(frozen=True, kw_only=True)
class _Network:
    """One hidden layer, trained until validation rows stop improving.

    The random numbers are PyTorch's, so a plain PyTorch loop with the same seed trains the same
    network, up to rounding.
    """

    hidden: int
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    patience: int
    is_recurrent: ClassVar[bool]

    def __post_init__(self) -> None:
        if min(self.hidden, self.batch_size) < 1:
            raise ValueError("hidden and batch_size must be at least 1.")
        if min(self.learning_rate, self.weight_decay) < 0:
            raise ValueError("learning_rate and weight_decay must not be negative.")

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        generator = torch.Generator().manual_seed(seed)
        scale = Standardiser.of(train.windows)
        inputs, target = scale(train.windows), train.target.astype(np.float32)
        _, lags, features = inputs.shape
        weights = self._first_weights(lags, features, float(target.mean()), generator)
        network = FittedNetwork(scale, self.is_recurrent, lags, weights)
        optimizer = Adam(weights, self.learning_rate, self.weight_decay)
        best_loss, best_epoch, best = np.inf, 0, network
        for epoch in range(self.epochs):
            order = torch.randperm(len(inputs), generator=generator).numpy()
            for part in blocks(len(order), self.batch_size):
                batch = order[part]
                optimizer.step(network.gradients(task, inputs.take(batch, 0), target[batch]))
            loss = task.loss(validation.target, network(validation.windows))
            if loss < best_loss:
                best_loss, best_epoch, best = loss, epoch, deepcopy(network)
            elif epoch - best_epoch >= self.patience:
                break
        return best

    def _first_weights(
        self, lags: int, features: int, mean_target: float, generator: torch.Generator
    ) -> list[Floats]:
        def draw(fan_in: int, *shapes: tuple[int, ...]) -> list[Floats]:
            bound = fan_in**-0.5
            empty = (torch.empty(shape, dtype=torch.float32) for shape in shapes)
            return [each.uniform_(-bound, bound, generator=generator).numpy() for each in empty]

        units, gates = self.hidden, 4 * self.hidden
        matrix, bias = draw(units, (1, units), (1,))
        bias[:] = logit(np.clip(mean_target, 1e-3, 1 - 1e-3))
        if self.is_recurrent:
            layer = draw(units, (gates, features), (gates, units), (gates,), (gates,))
        else:
            layer = draw(lags * features, (units, lags * features), (units,))
        return [matrix, bias, *layer]


class MLP(_Network):
    is_recurrent = False


class LSTM(_Network):
    is_recurrent = True
