"""The shallow network and the shallow LSTM."""

from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.meta.history import Windows
from vidoubt.meta.model import Predictor, Rows, Task, Values, standardiser


@dataclass(frozen=True, kw_only=True)
class _Network(ABC):
    """One hidden layer, trained until validation rows stop improving."""

    hidden: int
    learning_rate: float
    weight_decay: float
    batch_size: int
    epochs: int
    patience: int

    @abstractmethod
    def _hidden_layer(self, lags: int, features: int) -> nn.Module: ...

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        torch.manual_seed(seed)
        scale = standardiser(train.windows)
        inputs, target = torch.tensor(scale(train.windows)), torch.tensor(train.target).float()
        output = nn.Linear(self.hidden, 1)
        nn.init.constant_(output.bias, target.mean().logit(eps=1e-3).item())
        network = nn.Sequential(self._hidden_layer(*inputs.shape[1:]), output, nn.Flatten(0))
        optimizer = torch.optim.Adam(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

        @torch.no_grad()
        def predict(windows: Windows) -> Values:
            return network(torch.from_numpy(scale(windows))).sigmoid().numpy()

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
    def _hidden_layer(self, lags: int, features: int) -> nn.Module:
        return nn.Sequential(nn.Flatten(), nn.Linear(lags * features, self.hidden), nn.ReLU())


class LSTM(_Network):
    def _hidden_layer(self, lags: int, features: int) -> nn.Module:
        return _OldestFirst(features, self.hidden)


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
