"""The shallow network and the shallow LSTM."""

from copy import deepcopy
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.meta.history import Windows
from vidoubt.meta.model import Arrays, Predictor, Rows, Standardiser, Task, Values


class FittedNetwork:
    kind: ClassVar[str] = "network"

    def __init__(
        self, scale: Standardiser, is_recurrent: bool, lags: int, hidden: int, bias: float = 0
    ) -> None:
        self._scale, self._shape = scale, (is_recurrent, lags, hidden)
        features, output = len(scale.mean), nn.Linear(hidden, 1)
        nn.init.constant_(output.bias, bias)
        layer = (
            _OldestFirst(features, hidden)
            if is_recurrent
            else nn.Sequential(nn.Flatten(), nn.Linear(lags * features, hidden), nn.ReLU())
        )
        self.logits = nn.Sequential(layer, output, nn.Flatten(0))

    @torch.no_grad()
    def __call__(self, windows: Windows) -> Values:
        return self.logits(torch.from_numpy(self._scale(windows))).sigmoid().numpy()

    def arrays(self) -> Arrays:
        weights = {name: values.numpy() for name, values in self.logits.state_dict().items()}
        return self._scale._asdict() | {"shape": np.array(self._shape)} | weights

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self:
        with torch.device("meta"):  # Draws nothing from the caller's random numbers.
            fitted = cls(Standardiser(arrays["mean"], arrays["scale"]), *arrays["shape"].tolist())
        weights = {name: torch.tensor(arrays[name]) for name in fitted.logits.state_dict()}
        fitted.logits.load_state_dict(weights, assign=True)
        return fitted


@dataclass(frozen=True, kw_only=True)
class _Network:
    """One hidden layer, trained until validation rows stop improving."""

    hidden: int
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    patience: int
    is_recurrent: ClassVar[bool]

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        torch.manual_seed(seed)
        scale = Standardiser.of(train.windows)
        inputs, target = torch.tensor(scale(train.windows)), torch.tensor(train.target).float()
        bias = target.mean().logit(eps=1e-3).item()
        predict = FittedNetwork(scale, self.is_recurrent, inputs.shape[1], self.hidden, bias)
        network = predict.logits
        optimizer = torch.optim.Adam(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        best_loss, best_epoch, best_weights = torch.inf, 0, network.state_dict()
        for epoch in range(self.epochs):
            for batch in torch.randperm(len(inputs)).split(self.batch_size):
                optimizer.zero_grad()
                _loss(task, network(inputs[batch]), target[batch]).backward()
                optimizer.step()
            loss = task.loss(validation.target, predict(validation.windows))
            if loss < best_loss:
                best_loss, best_epoch, best_weights = loss, epoch, deepcopy(network.state_dict())
            elif epoch - best_epoch >= self.patience:
                break
        network.load_state_dict(best_weights)
        return predict


class MLP(_Network):
    is_recurrent = False


class LSTM(_Network):
    is_recurrent = True


class _OldestFirst(nn.Module):
    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, hidden, batch_first=True)

    def forward(self, windows: Tensor) -> Tensor:
        return self.lstm(windows.flip(1))[0][:, -1]


def _loss(task: Task, logits: Tensor, target: Tensor) -> Tensor:
    if task is Task.CLASSIFY:
        return functional.binary_cross_entropy_with_logits(logits, target)
    return functional.mse_loss(logits.sigmoid(), target)
