"""The fits that vidoubt does itself, against PyTorch's and scikit-learn's."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Lasso, LogisticRegression
from torch import nn
from torch.nn import functional

from vidoubt.meta.inputs import Standardiser
from vidoubt.meta.linear import Linear
from vidoubt.meta.model import Rows, Task
from vidoubt.meta.networks import FittedNetwork
from vidoubt.meta.neural import LSTM, MLP

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(1300, 4, 5))
# Lags resemble each other, as a track's do.
WINDOWS = (7 + (NOISE + NOISE[:, :1]) * [1, 10, 100, 1, 1]).astype(np.float32)
IOU = (0.2 + (NOISE[:, 2, 1] + NOISE[:, 0, 0] ** 3) / 5 + RNG.normal(0, 0.2, 1300)).clip(0, 1)
SCALED = (WINDOWS - WINDOWS.mean(axis=(0, 1))) / WINDOWS.std(axis=(0, 1))
NETWORK = {"learning_rate": 0.01, "weight_decay": 0.01, "batch_size": 300, "patience": 9}


class OldestFirst(nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.lstm = nn.LSTM(features, hidden, batch_first=True)

    def forward(self, windows):
        return self.lstm(windows.flip(1))[0][:, -1]


def torch_network(kind, lags, mean_target):
    output = nn.Linear(6, 1)
    nn.init.constant_(output.bias, np.log(mean_target / (1 - mean_target)))
    if kind is LSTM:
        return nn.Sequential(OldestFirst(5, 6), output, nn.Flatten(0))
    dense = nn.Sequential(nn.Flatten(), nn.Linear(5 * lags, 6), nn.ReLU())
    return nn.Sequential(dense, output, nn.Flatten(0))


@pytest.mark.parametrize("lags", [1, 4])
@pytest.mark.parametrize("task", Task)
@pytest.mark.parametrize("kind", [MLP, LSTM])
def test_a_network_trains_and_is_stored_as_pytorchs(kind, task, lags):
    rows = Rows(WINDOWS[:, :lags], task.target(IOU))
    fitted = kind(**NETWORK, hidden=6, epochs=3).fit(task, rows, rows, seed=5)

    inputs, target = torch.tensor(fitted.scale(rows.windows)), torch.tensor(rows.target).float()
    torch.manual_seed(5)
    network = torch_network(kind, lags, rows.target.mean())
    adam = torch.optim.Adam(network.parameters(), 0.01, weight_decay=0.01)
    loss = functional.binary_cross_entropy if task is Task.CLASSIFY else functional.mse_loss
    for _ in range(3):
        for batch in torch.randperm(len(inputs)).split(300):
            adam.zero_grad()
            loss(network(inputs[batch]).sigmoid(), target[batch]).backward()
            adam.step()

    weights = {name: values.numpy() for name, values in network.state_dict().items()}
    for name, values in weights.items():
        np.testing.assert_allclose(fitted.arrays()[name], values, atol=1e-5, err_msg=name)
    loaded = FittedNetwork.from_arrays(task, fitted.arrays() | weights)
    np.testing.assert_allclose(loaded(rows.windows), network(inputs).sigmoid().detach(), atol=1e-6)


@pytest.mark.parametrize("penalty", [1, 0.01, 0.0003])
@pytest.mark.parametrize("task", Task)
def test_a_line_is_scikit_learns(task, penalty):
    rows, features = Rows(WINDOWS, task.target(IOU)), SCALED.reshape(1300, -1).astype(float)
    fitted = Linear(penalties=[penalty]).fit(task, rows, rows, seed=0)
    if task is Task.CLASSIFY:
        exact = LogisticRegression(alpha=penalty * 1300, l1_ratio=1, solver="newton-cd", tol=1e-7)
    else:
        exact = Lasso(penalty, tol=1e-8)
    exact.fit(features, rows.target)
    np.testing.assert_allclose(fitted.weights, exact.coef_.ravel(), atol=3 * min(penalty, 0.01))
    assert fitted.intercept == pytest.approx(np.ravel(exact.intercept_)[0], abs=0.02)


def test_a_line_parts_a_few_rows_with_many_features():
    rows = Rows(WINDOWS[:12], np.arange(12, dtype=np.float32) % 2)
    fitted = Linear(penalties=[1e-6]).fit(Task.CLASSIFY, rows, rows, seed=0)
    np.testing.assert_allclose(fitted(rows.windows), rows.target, atol=0.01)


def test_features_are_standardised_over_rows_and_lags():
    np.testing.assert_allclose(Standardiser.of(WINDOWS)(WINDOWS), SCALED, atol=1e-4)
    constant = np.full((1000, 3, 1), 0.1, np.float32)
    assert not Standardiser.of(constant)(constant + 1).any()
